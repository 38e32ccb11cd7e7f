// Turns the tiles that the GPU's video decoder has made of a HEIC file into upright BGR pixels.
//
// The arithmetic is libheif's, and then that of Pillow's `reduce`, since the CPU uses those.

// The start of a picture's scratch memory. foveate/decoders/heic.py explains the integers.
struct Layout {
  int tile_width, tile_height, columns;
  int width, height, factor;  // `factor` is 0 if the tiles could not be decoded
  int x, y, right_x, right_y, down_x, down_y;
  int matrix, full_range;
  float red_by_cr, green_by_cb, green_by_cr, blue_by_cb;
};

struct Colour {
  int blue, green, red;
};

__device__ inline int clipped(int level) { return min(max(level, 0), 255); }

__device__ inline Colour from_full_range(const Layout& layout, int luma, int cb, int cr) {
  const auto fixed = [](float factor) { return int(256 * factor + (factor < 0 ? -0.5f : 0.5f)); };
  const auto level = [&](int offset) { return clipped(luma + ((offset + 128) >> 8)); };
  return {level(fixed(layout.blue_by_cb) * cb),
          level(fixed(layout.green_by_cb) * cb + fixed(layout.green_by_cr) * cr),
          level(fixed(layout.red_by_cr) * cr)};
}

__device__ inline Colour from_limited_range(const Layout& layout, int luma, int cb, int cr) {
  const float y = (luma - 16) * 1.1689f, u = cb * 1.1429f, v = cr * 1.1429f;
  const auto level = [](float value) { return clipped(int(value + 0.5f)); };
  return {level(y + layout.blue_by_cb * u),
          level(y + layout.green_by_cb * u + layout.green_by_cr * v),
          level(y + layout.red_by_cr * v)};
}

// A tile is in NV12: its luma, and then a Cb and a Cr for each square of four pixels.
__device__ inline Colour colour_at(const Layout& layout, const unsigned char* tiles, int x, int y) {
  const unsigned width = layout.tile_width, height = layout.tile_height;
  const unsigned across = layout.x + x * layout.right_x + y * layout.down_x;
  const unsigned down = layout.y + x * layout.right_y + y * layout.down_y;
  const unsigned index = down / height * layout.columns + across / width;
  const unsigned char* tile = tiles + index * (width * height * 3 / 2);
  const unsigned column = across % width, row = down % height;
  const unsigned char* chroma = tile + (height + row / 2) * width + column / 2 * 2;
  const int luma = tile[row * width + column], cb = chroma[0] - 128, cr = chroma[1] - 128;
  return layout.full_range ? from_full_range(layout, luma, cb, cr)
                           : from_limited_range(layout, luma, cb, cr);
}

KERNEL(PAINT_THREADS, 1) paint(const Job* jobs) {
  const Job job = jobs[blockIdx.y];
  const Layout layout = *(const Layout*)job.scratch;
  if (!layout.factor) return;
  const int width = job.width, pixels = width * job.height;
  FOR_EACH_IN_ROW(i, pixels) {
    const int left = i % width * layout.factor, right = min(left + layout.factor, layout.width);
    const int top = i / width * layout.factor, bottom = min(top + layout.factor, layout.height);
    const unsigned count = (right - left) * (bottom - top), share = (1 << 24) / count;
    unsigned blue = count / 2, green = blue, red = blue;
    for (int y = top; y < bottom; ++y)
      for (int x = left; x < right; ++x) {
        const Colour colour = colour_at(layout, job.scratch + HEADER_BYTES, x, y);
        blue += colour.blue, green += colour.green, red += colour.red;
      }
    unsigned char* target = job.target + 3 * i;
    target[0] = blue * share >> 24, target[1] = green * share >> 24, target[2] = red * share >> 24;
  }
  if (blockIdx.x == 0 && threadIdx.x == 0) *job.status = 0;
}
