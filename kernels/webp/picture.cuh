// What the stages share. A macroblock is 16x16 pixels, and a block is 4x4 samples of one plane.

// How samples are predicted. A whole macroblock can have only the first four.
enum Mode {
  AVERAGE, TRUE_MOTION, VERTICAL, HORIZONTAL,
  LEFT_DOWN, RIGHT_DOWN, VERTICAL_RIGHT, VERTICAL_LEFT, HORIZONTAL_DOWN, HORIZONTAL_UP,
};

struct alignas(16) Macroblock {
  unsigned long long luma_modes;  // four bits for each block, in reading order
  Byte chroma_mode, segment;
  bool is_split;                  // each luma block is predicted by itself
  bool is_skipped;                // the file holds no tokens for it
  bool has_residue;               // something is added to the prediction
  unsigned short column_flags;    // see tokens.cuh

  __device__ Mode luma_mode(int block) const { return Mode(luma_modes >> 4 * block & 15); }
};

// A macroblock has 16 luma blocks, and 4 for each chroma plane. Unless it is split, they follow one
// more block, which holds the DC coefficients of the luma blocks.
constexpr int DC_BLOCK = 0, BLOCKS = 25;

struct BlockPlace {
  int plane, column, row;

  __device__ explicit BlockPlace(int block) : plane(max((block - 1) / 4 - 3, 0)) {
    const int side = plane ? 2 : 4;
    column = (block - 1) % side, row = (block - 1) / side % side;
  }
};

// All that it takes to go on reading from some decision.
struct Bookmark {
  unsigned value;  // the next 32 bits, less the ranges that earlier decisions have passed over
  unsigned range;  // from 128 to 255. It is kept as a float's mantissa: less 128, times 65,536.
  int position;    // of the first bit that is not yet in `value`
};

struct alignas(16) BlockStart {
  Bookmark bookmark;
  int context;
};

// A macroblock has 32 rows of samples in its three planes, and 32 columns: one for each lane.
constexpr int LINES = 32;

struct Line {
  int plane, index, length;

  __device__ explicit Line(int line)
      : plane(max(line / 8 - 1, 0)), index(plane ? line % 8 : line), length(plane ? 8 : 16) {}
};

struct Plane {
  Byte* samples;
  int stride;

  __device__ Byte& at(int x, int y) const { return samples[y * stride + x]; }
};

static_assert(MACROBLOCK_BYTES == sizeof(Macroblock) + 16 * 16 + 2 * 8 * 8);
static_assert(COLUMN_BYTES == 2 * BLOCKS * sizeof(BlockStart) + LINES);

// A job, with its scratch memory divided up.
struct Picture {
  int size, width, height;
  int columns, rows;  // of macroblocks
  const Byte* frame;
  Byte* target;
  Macroblock* macroblocks;
  BlockStart* starts;    // for two rows: one is found while the other is used
  Byte* bottom_edges;    // the last samples of the row above, as they were before the loop filter
  Byte* samples;         // of the three planes, Y, U and V, in whole macroblocks

  __device__ explicit Picture(const Job& job)
      : size(job.size), width(job.width), height(job.height),
        columns((width + 15) / 16), rows((height + 15) / 16),
        frame(job.scratch), target(job.target),
        macroblocks((Macroblock*)job.workspace()),
        starts((BlockStart*)(macroblocks + columns * rows)),
        bottom_edges((Byte*)(starts + 2 * columns * BLOCKS)),
        samples(bottom_edges + LINES * columns) {}

  __device__ Macroblock& macroblock(int x, int y) const { return macroblocks[y * columns + x]; }

  __device__ BlockStart* block_starts(int x, int y) const {
    return starts + (y % 2 * columns + x) * BLOCKS;
  }

  __device__ Plane plane(int index) const {
    if (index == 0) return {samples, 16 * columns};
    return {samples + (16 * 16 + 8 * 8 * (index - 1)) * columns * rows, 8 * columns};
  }
};

__device__ inline int clamp(int value, int low, int high) { return min(max(value, low), high); }
__device__ inline int to_sample(int value) { return clamp(value, 0, 255); }
