// What the stages share. docs/jpeg-decoder.md shows how they fit together.
//
// cores/program.py joins these files, and defines the constants that it needs too, such as
// CHUNK_BYTES. Each kernel takes a whole batch. "Block" alone means JPEG's 8x8 samples.

enum Status { DECODED, UNSUPPORTED, BAD_MARKERS, UNSETTLED, DAMAGED, OUT_OF_RANGE };

// What the host knows of a picture, and where its share of each of the batch's arrays begins.
struct Job {
  const uint4* source;  // the file, in host memory
  unsigned char* target;
  long long size, width, height;
  long long first_span, first_chunk, first_group, first_tile;
};

// What a picture's file says. An MCU is the blocks of all components for one patch of pixels.
struct Frame {
  int components;
  int h, v;             // an MCU's luma blocks, across and down; it has one of each chroma
  int mcu_blocks, mcus_across, blocks;
  int interval_blocks;  // between restart markers
  int intervals;
  int scan_start;       // a byte of the file
  int scan_bits;        // once unstuffed
  int complete;         // the scan's last block was found where the scan ends
  unsigned char quantization[3][64];
  Tables tables;
};

// What a stretch of the file adds to the unstuffed scan.
struct ByteCount {
  int bytes, restarts;
  int end_marker;  // nothing counts after one

  __device__ ByteCount operator+(const ByteCount& next) const {
    if (end_marker) return *this;
    return {bytes + next.bytes, restarts + next.restarts, next.end_marker};
  }
};

// What a stretch of the scan adds to the count of blocks, and to each component's DC value.
struct BlockCount {
  int blocks;
  unsigned dc[3];
  int restarted;  // `dc` counts from a restart marker, which sets the values to zero

  __device__ BlockCount operator+(BlockCount next) const {
    next.blocks += blocks;
    for (int c = 0; c < 3; ++c) next.dc[c] += next.restarted ? 0 : dc[c];
    next.restarted |= restarted;
    return next;
  }
};

// Where a block begins: its bit in the scan, times 8, plus its place in the MCU.
using State = unsigned;

// The blocks that begin within one stretch of PIECE_BITS.
struct Piece {
  State entry, exit;
  BlockCount count;
};

// All that it takes to decode one block by itself.
struct alignas(8) BlockStart {
  int ac_position, dc;
};

struct Batch {
  const Job* jobs;
  unsigned char* files;
  unsigned char* scans;
  Frame* frames;
  int* statuses;
  ByteCount* chunks;
  BlockCount* groups;
  Piece* pieces;
  int* interval_ends;
  BlockStart* block_starts;
  long long picture_count, chunk_count;
};

static_assert(sizeof(Frame) == FRAME_BYTES && sizeof(ByteCount) == BYTE_COUNT_BYTES);
static_assert(sizeof(BlockCount) == BLOCK_COUNT_BYTES && sizeof(Piece) == PIECE_BYTES);
static_assert(sizeof(BlockStart) == BLOCK_START_BYTES);

constexpr int TILE_BLOCKS = TILE_SIDE / 8 * (TILE_SIDE / 8);  // of one component, at most

// One picture's share of the batch.
struct Picture {
  const Job& job;
  Frame& frame;
  int& status;
  unsigned char* file;
  unsigned* scan;  // in words whose first bit is the highest
  ByteCount* chunks;
  BlockCount* groups;
  Piece* pieces;
  int* interval_ends;  // in bits
  BlockStart* block_starts;

  __device__ Picture(const Batch& batch, int index)
      : job(batch.jobs[index]),
        frame(batch.frames[index]),
        status(batch.statuses[index]),
        file(batch.files + job.first_span * SPAN_BYTES),
        scan((unsigned*)(batch.scans + job.first_span * SPAN_BYTES)),
        chunks(batch.chunks + job.first_chunk),
        groups(batch.groups + job.first_group),
        pieces(batch.pieces + job.first_group * GROUP_PIECES),
        interval_ends(batch.interval_ends + job.first_tile * TILE_BLOCKS),
        block_starts(batch.block_starts + job.first_tile * 3 * TILE_BLOCKS) {}

  // A barrier. All threads get one answer, even while another thread block sets the status.
  __device__ bool declined() const { return __syncthreads_or(status != DECODED); }
};

__device__ inline int divide_up(int total, int part) { return (total + part - 1) / part; }

// The first index below `count` from which on `holds` is true, or else `count`.
template <typename Predicate>
__device__ int first_where(int count, Predicate holds) {
  int low = 0;
  while (low < count) {
    const int middle = (low + count) / 2;
    if (holds(middle)) count = middle;
    else low = middle + 1;
  }
  return low;
}

// The picture that one of the batch's chunks, groups or tiles belongs to.
__device__ inline Picture picture_by(const Batch& batch, long long Job::*first, int index) {
  const auto is_later = [&](int i) { return batch.jobs[i].*first > index; };
  return Picture(batch, first_where(batch.picture_count, is_later) - 1);
}

// Calls `use(i, sum)` for each i below `count`, with `total` plus the terms before i.
// Returns `total` plus all the terms. All threads must call it.
template <typename T, typename Term, typename Use>
__device__ T running_sum(T total, int count, Term term, Use use) {
  for (int first = 0; first < count; first += blockDim.x) {
    const int i = first + threadIdx.x;
    const T before = prefix_sum(i < count ? term(i) : T{}, total);
    if (i < count) use(i, before);
  }
  return total;
}

template <typename T, typename Term>
__device__ T sum(int count, Term term) {
  return running_sum(T{}, count, term, [](int, T) {});
}

template <typename T>
__device__ void copy_together(T& target, const T& source) {
  static_assert(alignof(T) % 16 == 0);
  FOR_EACH(i, int(sizeof(T) / 16)) ((uint4*)&target)[i] = ((const uint4*)&source)[i];
}
