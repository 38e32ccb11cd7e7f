// Stage 2: predicts each macroblock from the samples above it and to its left, and adds its
// residue (section 12). A warp calls each function that takes a `Workspace`.

// One plane of a macroblock. Row -1 and column -1 hold its neighbours.
struct Tile {
  alignas(8) Byte samples[17][40];

  __device__ Byte& at(int x, int y) { return samples[y + 1][x + 8]; }
};

struct Workspace {
  Tile tiles[3];
  Residue residue;
};

// The tiles still hold the macroblock to the left.
__device__ void load_neighbours(const Picture& picture, int x, int y, Workspace& work) {
  constexpr Byte ABOVE_PICTURE = 127, LEFT_OF_PICTURE = 129;
  const Byte* edge = picture.bottom_edges + x * LINES;
  FOR_EACH_LANE(i, LINES) {
    const Line line(i);
    Tile& tile = work.tiles[line.plane];
    const int last = line.length - 1;
    tile.at(-1, line.index) = x ? tile.at(last, line.index) : LEFT_OF_PICTURE;
    if (line.index == last)
      tile.at(-1, -1) = y == 0 ? ABOVE_PICTURE : x ? tile.at(last, -1) : LEFT_OF_PICTURE;
    tile.at(line.index, -1) = y ? edge[i] : ABOVE_PICTURE;
    // All four luma blocks on the right look at the same four samples above and beyond them.
    if (i < 16) {
      const int beyond = x + 1 < picture.columns ? LINES + i % 4 : 15;
      tile.at(16 + i % 4, i / 4 * 4 - 1) = y ? edge[beyond] : ABOVE_PICTURE;
    }
  }
  __syncwarp();
}

// The mean of the neighbours that lie within the picture.
__device__ int mean_of_neighbours(Tile& tile, int length, bool has_left, bool has_above) {
  if (!has_left && !has_above) return 128;
  int sum = 0;
#pragma unroll 8
  for (int i = 0; i < length; ++i) sum += has_left * tile.at(-1, i) + has_above * tile.at(i, -1);
  const int bits = (length == 16 ? 4 : 3) + (has_left && has_above);
  return (sum + (1 << (bits - 1))) >> bits;
}

// Predicts the planes that have one mode for all their blocks.
__device__ void predict_whole(const Macroblock& macroblock, int x, int y, Workspace& work) {
  FOR_EACH_LANE(i, LINES) {
    const Line row(i);
    if (row.plane == 0 && macroblock.is_split) continue;
    Tile& tile = work.tiles[row.plane];
    const int mode = row.plane ? Mode(macroblock.chroma_mode) : macroblock.luma_mode(0);
    // Each mode is a value for the row, to which two of them add the sample above.
    int base = mode == VERTICAL ? 0 : tile.at(-1, row.index);
    if (mode == TRUE_MOTION) base -= tile.at(-1, -1);
    if (mode == AVERAGE) base = mean_of_neighbours(tile, row.length, x > 0, y > 0);
    const bool adds_above = mode == VERTICAL || mode == TRUE_MOTION;
    const short* residue = work.residue.samples[row.plane][row.index];
#pragma unroll 8
    for (int column = 0; column < row.length; ++column) {
      const int predicted = to_sample(base + adds_above * tile.at(column, -1));
      tile.at(column, row.index) = to_sample(predicted + residue[column]);
    }
  }
  __syncwarp();
}

// A block's neighbours form one path: up its left side, through the corner and along its top.
// The modes from VERTICAL on give each sample the smoothed value at one place on that path.
// These are the places, in half samples from the corner.
__device__ const signed char PLACES[8][16] = {
    { 2,  4,  6,  8,    2,  4,  6,  8,    2,  4,  6,  8,    2,  4,  6,  8},
    {-2, -2, -2, -2,   -4, -4, -4, -4,   -6, -6, -6, -6,   -8, -8, -8, -8},
    { 4,  6,  8, 10,    6,  8, 10, 12,    8, 10, 12, 14,   10, 12, 14, 16},
    { 0,  2,  4,  6,   -2,  0,  2,  4,   -4, -2,  0,  2,   -6, -4, -2,  0},
    { 1,  3,  5,  7,    0,  2,  4,  6,   -2,  1,  3,  5,   -4,  0,  2,  4},
    { 3,  5,  7,  9,    4,  6,  8, 10,    5,  7,  9, 12,    6,  8, 10, 14},
    {-1,  0,  2,  4,   -3, -2, -1,  0,   -5, -4, -3, -2,   -7, -6, -5, -4},
    {-3, -4, -5, -6,   -5, -6, -7, -8,   -7, -8, -9, -9,   -9, -9, -9, -9},
};

// Predicts one of the 16 samples of the block at `left` and `top`.
__device__ int predict_sample(Tile& tile, int left, int top, Mode mode, int sample) {
  const auto path = [&](int i) -> int {
    return tile.at(left - 1 + clamp(i, 0, 8), top - 1 + clamp(-i, 0, 4));
  };
  if (mode == TRUE_MOTION) return to_sample(path(1 + sample % 4) + path(-1 - sample / 4) - path(0));
  int sum = 0;
  if (mode == AVERAGE) {
    for (int i = 1; i <= 4; ++i) sum += path(i) + path(-i);
    return (sum + 4) >> 3;
  }
  const int place = PLACES[mode - VERTICAL][sample];
  for (int i = -1; i <= 2; ++i) sum += path((place + i) >> 1);
  return (sum + 2) >> 2;
}

// A block needs the one above and to its right, so each row of blocks runs two behind the last.
// At most two blocks are ready at once, and each gets half of the warp.
__device__ void predict_split(const Macroblock& macroblock, Workspace& work) {
  Tile& tile = work.tiles[0];
#pragma unroll 1
  for (int step = 0; step < 10; ++step) {
    FOR_EACH_LANE(i, 32) {
      const int row = step / 2 - i / 16, column = step - 2 * row, sample = i % 16;
      if (row < 0 || row > 3) continue;
      const Mode mode = macroblock.luma_mode(4 * row + column);
      const int predicted = predict_sample(tile, 4 * column, 4 * row, mode, sample);
      const int x = 4 * column + sample % 4, y = 4 * row + sample / 4;
      tile.at(x, y) = to_sample(predicted + work.residue.samples[0][y][x]);
    }
    __syncwarp();
  }
}

__device__ void store_tiles(const Picture& picture, int x, int y, Workspace& work) {
  FOR_EACH_LANE(i, LINES) {
    const Line line(i);
    Tile& tile = work.tiles[line.plane];
    Byte* row = &picture.plane(line.plane).at(x * line.length, y * line.length + line.index);
    for (int column = 0; column < line.length; column += 8)
      *(unsigned long long*)(row + column) = *(unsigned long long*)&tile.at(column, line.index);
    picture.bottom_edges[x * LINES + i] = tile.at(line.index, line.length - 1);
  }
  __syncwarp();
}

// False if some coefficients are too large.
__device__ bool predict_row(const Picture& picture, const Header& header, const Graph& graph, int y,
                            Workspace& work) {
  bool fits = true;
  for (int x = 0; x < picture.columns; ++x) {
    const Macroblock macroblock = picture.macroblock(x, y);
    load_neighbours(picture, x, y, work);
    fits &= read_residue(picture, header, graph, x, y, work.residue);
    predict_whole(macroblock, x, y, work);
    if (macroblock.is_split) predict_split(macroblock, work);
    store_tiles(picture, x, y, work);
  }
  return fits;
}
