// Stage 4: enlarges the chroma planes and converts to BGR. The RFC leaves both open, so the weights
// and the rounding are those that give libwebp's pixels.

// ITU-R BT.601 with limited range, in 64ths of a level.
__device__ void write_pixel(int y, int u, int v, Byte* bgr) {
  const int luma = y * 19077 >> 8;
  bgr[0] = to_sample((luma + (u * 33050 >> 8) - 17685) >> 6);
  bgr[1] = to_sample((luma - (u * 6419 >> 8) - (v * 13320 >> 8) + 8708) >> 6);
  bgr[2] = to_sample((luma + (v * 26149 >> 8) - 14234) >> 6);
}

// Interpolates between four samples in reading order, at the pixel that is nearest to one of them.
__device__ inline int interpolate(const int (&four)[4], int nearest) {
  const int sides = four[nearest ^ 1] + four[nearest ^ 2];
  return (9 * four[nearest] + 3 * sides + four[nearest ^ 3] + 8) >> 4;
}

// Paints the four pixels that lie between chroma sample (x, y) and those above and to its left.
__device__ void paint_between(const Picture& picture, int x, int y) {
  int luma[4], u[4], v[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int column = clamp(2 * x - 1 + i % 2, 0, picture.width - 1);
    const int row = clamp(2 * y - 1 + i / 2, 0, picture.height - 1);
    luma[i] = picture.plane(0).at(column, row);
    u[i] = picture.plane(1).at(column / 2, row / 2);
    v[i] = picture.plane(2).at(column / 2, row / 2);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int column = 2 * x - 1 + i % 2, row = 2 * y - 1 + i / 2;
    if (column < 0 || column >= picture.width || row < 0 || row >= picture.height) continue;
    Byte* bgr = picture.target + 3 * (row * picture.width + column);
    write_pixel(luma[i], interpolate(u, i), interpolate(v, i), bgr);
  }
}

// Paints the 16 lines that end with the first line of row `y`, since the filter has yet to change
// the row's last ones. So it is also called for the row after the last. A warp calls it.
__device__ void paint_row(const Picture& picture, int y) {
  const int across = picture.width / 2 + 1;
  const int first = max(8 * y - 7, 0), last = min(8 * y, picture.height / 2);
  FOR_EACH_LANE(i, (last - first + 1) * across)
    paint_between(picture, i % across, first + i / across);
}
