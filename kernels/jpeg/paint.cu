// Stage 5: turns blocks into BGR pixels, a square tile at a time.
//
// A thread decodes one block into shared memory. Then the threads share the tile's pixels, for
// which they enlarge the chroma and convert the colours as libjpeg does. So coefficients and
// samples never reach device memory.

constexpr int TILE_SPAN = TILE_SIDE / 8;  // in blocks

// One direction of a tile's chroma. Where that has half the resolution, a pixel blends the two
// nearest samples, so the tile needs one more block on each side.
struct ChromaAxis {
  int halved, samples, first_block, blocks;

  __device__ ChromaAxis(int factor, int pixels, int tile)
      : halved(factor - 1),
        samples((pixels + halved) >> halved),
        first_block((tile * TILE_SPAN >> halved) - halved),
        blocks((TILE_SPAN >> halved) + 2 * halved) {}

  __device__ bool has(int block) const { return block >= 0 && 8 * block < samples; }

  // These two count from the start of `first_block`.
  __device__ int nearest(int pixel) const { return (pixel >> halved) - 8 * first_block; }
  __device__ int second_nearest(int pixel) const {
    const int sample = (pixel >> halved) + (pixel & 1 ? halved : -halved);
    return min(max(sample, 0), samples - 1) - 8 * first_block;
  }
};

// Its blocks are the luma's, then Cb's, then Cr's, each row by row.
struct Tile {
  int width, height, column, row;
  ChromaAxis across, down;

  __device__ Tile(const Picture& picture, int index)
      : width(picture.job.width),
        height(picture.job.height),
        column(index % divide_up(width, TILE_SIDE)),
        row(index / divide_up(width, TILE_SIDE)),
        across(picture.frame.h, width, column),
        down(picture.frame.v, height, row) {}

  __device__ int chroma_blocks() const { return across.blocks * down.blocks; }

  __device__ int component_of(int i) const {
    return (i >= TILE_BLOCKS) + (i >= TILE_BLOCKS + chroma_blocks());
  }

  // The number in the scan of the tile's block `i`, or -1 if it lies outside the picture.
  __device__ int number_of(int i, const Frame& frame) const {
    int x, y, place;  // of the MCU, and in it
    if (i < TILE_BLOCKS) {
      x = column * TILE_SPAN + i % TILE_SPAN, y = row * TILE_SPAN + i / TILE_SPAN;
      if (8 * x >= width || 8 * y >= height) return -1;
      place = (y & down.halved) * frame.h + (x & across.halved);
      x >>= across.halved, y >>= down.halved;
    } else {
      const int chroma = component_of(i) - 1, j = i - TILE_BLOCKS - chroma * chroma_blocks();
      x = across.first_block + j % across.blocks, y = down.first_block + j / across.blocks;
      if (!across.has(x) || !down.has(y)) return -1;
      place = frame.h * frame.v + chroma;
    }
    return (y * frame.mcus_across + x) * frame.mcu_blocks + place;
  }
};

// A sample's address in an array of blocks is the sum of these two.
__device__ inline int column_offset(unsigned x) { return x / 8 * sizeof(Block) + x % 8; }
__device__ inline int row_offset(unsigned y, int blocks_across) {
  return y / 8 * blocks_across * sizeof(Block) + y % 8 * 8;
}

__device__ inline void write_bgr(unsigned char* pixel, int luma, int cb, int cr) {
  constexpr int HALF = 1 << 15;
  pixel[0] = to_byte(luma + ((116130 * cb + HALF) >> 16));
  pixel[1] = to_byte(luma + ((HALF - 22554 * cb - 46802 * cr) >> 16));
  pixel[2] = to_byte(luma + ((91881 * cr + HALF) >> 16));
}

constexpr int ROW_STEP = PAINT_THREADS / TILE_SIDE;

// Writes every ROW_STEP-th pixel of the tile's column `x`, from row `y` on.
__device__ void paint_column(const Tile& tile, const Block* blocks, bool grey, int x, int y,
                             unsigned char* target) {
  const ChromaAxis &across = tile.across, &down = tile.down;
  const int column = tile.column * TILE_SIDE + x;
  if (column >= tile.width) return;
  const unsigned char* luma = (const unsigned char*)blocks + column_offset(x);
  const unsigned char* cb = (const unsigned char*)(blocks + TILE_BLOCKS);
  const unsigned char* cr = cb + tile.chroma_blocks() * sizeof(Block);
  // libjpeg only repeats the chroma of a very narrow picture.
  const bool blends = !across.halved || across.samples > 2;
  const int near = column_offset(across.nearest(column));
  const int far = blends ? column_offset(across.second_nearest(column)) : near;

  for (int row = tile.row * TILE_SIDE + y; y < TILE_SIDE && row < tile.height;
       y += ROW_STEP, row += ROW_STEP) {
    const int near_row = row_offset(down.nearest(row), across.blocks);
    const int far_row = blends ? row_offset(down.second_nearest(row), across.blocks) : near_row;
    // It rounds up and down in turn, so as not to shift the colour.
    const int odd = (across.halved ? column : row) & 1;
    const int rounding = across.halved && down.halved ? 8 - odd : 4 + 4 * odd;
    const auto chroma = [&](const unsigned char* plane) {
      const auto blend = [&](int at) { return 3 * plane[near_row + at] + plane[far_row + at]; };
      return grey ? 0 : ((3 * blend(near) + blend(far) + rounding) >> 4) - 128;
    };
    write_bgr(target + 3 * (row * tile.width + column), luma[row_offset(y, TILE_SPAN)], chroma(cb),
              chroma(cr));
  }
}

// Grid: tiles.
KERNEL(PAINT_THREADS, 4) paint(Batch batch) {
  __shared__ Block blocks[3 * TILE_BLOCKS];
  __shared__ Huffman ac[3];
  __shared__ Dequantizer dequantizers[3][64];
  const Picture picture = picture_by(batch, &Job::first_tile, blockIdx.x);
  const Frame& frame = picture.frame;
  if (picture.declined()) return;
  if (!frame.complete) {
    picture.status = DAMAGED;
    return;
  }
  const int components = frame.components;
  for (int c = 0; c < components; ++c) copy_together(ac[c], frame.tables.huffman[c]);
  FOR_EACH(i, components * 64)
    dequantizers[i / 64][i % 64] = {ZIGZAG[i % 64], frame.quantization[i / 64][i % 64]};
  __syncthreads();

  const Tile tile(picture, blockIdx.x - picture.job.first_tile);
  FOR_EACH(i, TILE_BLOCKS + (components - 1) * tile.chroma_blocks()) {
    const int number = tile.number_of(i, frame), c = tile.component_of(i);
    if (number < 0) continue;
    const BlockStart start = picture.block_starts[number];
    const bool read = read_coefficients(picture.scan, start, ac[c], dequantizers[c], blocks[i]);
    if (!(inverse_dct(blocks[i]) & read)) picture.status = OUT_OF_RANGE;
  }
  __syncthreads();
  FOR_EACH(i, PAINT_THREADS)
    paint_column(tile, blocks, components == 1, i % TILE_SIDE, i / TILE_SIDE, picture.job.target);
}
