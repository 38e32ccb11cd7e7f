// A convolution of an NHWC picture of any size, on the tensor cores: FP16 values, FP32 sums.
//
// A block of four warps makes one tile of the output at a time. It copies the input under the
// tile to shared memory, and pads and upsamples it on the way. A warp then multiplies each row of
// 16 pixels by all the taps above one another, so that it reads the row once for all of them.
// convolution.py chooses the tiling, and stores the weights in the order in which they are read.

#include <cuda_fp16.h>

constexpr int WARP = 32, WARPS = 4;
constexpr int TILE_WIDTH = 16;  // the pixels in one matrix product
constexpr int STEP = 16;        // the input channels in one
constexpr int PACK = 8;         // the output channels in one, and the values in a uint4

enum Padding { ZEROS, REFLECT, EDGE };

// All that changes from picture to picture. It lies in memory, so one CUDA graph serves any size.
struct Picture {
  const uint4* input;
  __half2* output;
  long long width, height;  // of the output
};

#ifdef __CUDA_ARCH__  // the tests supply these four for a CPU

// Starts to copy 16 bytes to shared memory, or to zero them.
__device__ inline void copy(uint4* target, const uint4* source, bool zero) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(target);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(source),
               "r"(zero ? 0 : 16));
#else
  *target = zero ? uint4{} : __ldg(source);
#endif
}

__device__ inline void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

// A lane's share of 16 pixels by 16 channels. Lane i points at pack i / 16 of pixel i % 16.
__device__ inline uint4 load_matrix(const uint4* pack) {
  const unsigned address = __cvta_generic_to_shared(pack);
  uint4 a;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a.x), "=r"(a.y), "=r"(a.z), "=r"(a.w)
               : "r"(address));
  return a;
}

// The warp adds the product of those pixels and 16 x 8 weights to its sums.
__device__ inline void multiply(float4& sums, uint4 a, uint2 b) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#else  // Turing takes eight channels at a time
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%6, %7}, {%9}, {%0, %1, %2, %3};"
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#endif
}

#endif

// The pixel that stands at `index` on a padded side. A tile may reach past the padding too, so
// the result is always clamped.
template <Padding padding>
__device__ inline int unpad(int index, int length) {
  if (padding == REFLECT) index = index < 0 ? -index : min(index, 2 * (length - 1) - index);
  return min(max(index, 0), length - 1);
}

// One warp's weights for a column of taps and STEP input channels.
template <int SIDE, int PACKS>
struct Column {
  uint2 at[SIDE][PACKS];

  __device__ explicit Column(const uint2* weights, int index) {
    for (int tap = 0; tap < SIDE; ++tap)
      for (int pack = 0; pack < PACKS; ++pack)
        at[tap][pack] = __ldg(weights + ((index * SIDE + tap) * PACKS + pack) * WARP);
  }
};

// The layer has INPUTS and OUTPUTS channels, and a window of SIDE x SIDE taps. Shared memory holds
// DEPTH input channels at a time. A warp makes ROWS rows of PACKS packs of channels, and
// WARPS_DOWN warps lie below one another, with the others on further channels.
// Grid: any number of blocks in x share the tiles, and y counts slices of the output's channels.
template <int INPUTS, int OUTPUTS, int SIDE, int STRIDE, int UPSAMPLING, Padding padding, int DEPTH,
          int ROWS, int PACKS, int WARPS_DOWN>
__global__ void __launch_bounds__(WARPS * WARP)
    convolve(const Picture* given, const uint2* __restrict__ weights,
             const float2* __restrict__ biases) {
  constexpr int TILE_HEIGHT = ROWS * WARPS_DOWN;
  constexpr int PATCH_WIDTH = (TILE_WIDTH - 1) * STRIDE + SIDE;
  constexpr int PATCH_HEIGHT = (TILE_HEIGHT - 1) * STRIDE + SIDE;
  constexpr int COLUMNS = (INPUTS + STEP - 1) / STEP * SIDE;
  // A spare pack in each pixel puts its neighbours in other banks.
  __shared__ uint4 patch[PATCH_HEIGHT][PATCH_WIDTH][DEPTH / PACK + 1];

  const Picture picture = *given;
  const int width = picture.width, height = picture.height;
  const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  const int first_row = warp % WARPS_DOWN * ROWS;
  const int group = blockIdx.y * (WARPS / WARPS_DOWN) + warp / WARPS_DOWN;
  // A lane makes 2 * PACKS neighbouring channels, which it counts in pairs.
  const int first_pair = (group * 4 + lane % 4) * PACKS;
  weights += group * COLUMNS * SIDE * PACKS * WARP + lane;

  const auto fill_patch = [&](int left, int top, int first_channel) {
    const int columns = width * STRIDE, rows = height * STRIDE;  // of the upsampled input
#pragma unroll 4
    for (int i = threadIdx.x; i < PATCH_HEIGHT * PATCH_WIDTH * DEPTH / PACK; i += WARPS * WARP) {
      const unsigned pixel = unsigned(i) / (DEPTH / PACK), pack = unsigned(i) % (DEPTH / PACK);
      const int across = pixel % PATCH_WIDTH, down = pixel / PATCH_WIDTH;
      const int x = left * STRIDE - SIDE / 2 + across, y = top * STRIDE - SIDE / 2 + down;
      const unsigned column = unpad<padding>(x, columns), row = unpad<padding>(y, rows);
      const size_t source = row / UPSAMPLING * (columns / UPSAMPLING) + column / UPSAMPLING;
      const int channel = first_channel + pack * PACK;
      const bool zero = channel >= INPUTS || (padding == ZEROS && (column != x || row != y));
      copy(&patch[down][across][pack],
           picture.input + source * (INPUTS / PACK) + (zero ? 0 : channel / PACK), zero);
    }
    finish_copies();
  };

  const int tiles_across = (width + TILE_WIDTH - 1) / TILE_WIDTH;
  const int tiles = tiles_across * ((height + TILE_HEIGHT - 1) / TILE_HEIGHT);
  for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const int left = tile % tiles_across * TILE_WIDTH, top = tile / tiles_across * TILE_HEIGHT;
    float4 sums[ROWS][PACKS];
    for (int pack = 0; pack < PACKS; ++pack) {
      const float even = biases[first_pair + pack].x, odd = biases[first_pair + pack].y;
      for (int row = 0; row < ROWS; ++row) sums[row][pack] = {even, odd, even, odd};
    }

    int index = 0;
    Column<SIDE, PACKS> next(weights, index);  // read one ahead, to hide the wait for memory
#pragma unroll 1
    for (int first_channel = 0; first_channel < INPUTS; first_channel += DEPTH) {
      fill_patch(left, top, first_channel);
#pragma unroll 1
      for (int step = 0; step < DEPTH / STEP; ++step) {
#pragma unroll 3
        for (int across = 0; across < SIDE; ++across) {
          const Column<SIDE, PACKS> column = next;
          next = Column<SIDE, PACKS>(weights, min(++index, COLUMNS - 1));
          const int x = lane % TILE_WIDTH * STRIDE + across, part = 2 * step + lane / TILE_WIDTH;
#pragma unroll
          for (int y = 0; y < (ROWS - 1) * STRIDE + SIDE; ++y) {
            const uint4 pixels = load_matrix(&patch[first_row * STRIDE + y][x][part]);
#pragma unroll
            for (int row = 0; row < ROWS; ++row)
              if (const int tap = y - row * STRIDE; 0 <= tap && tap < SIDE)
                for (int pack = 0; pack < PACKS; ++pack)
                  multiply(sums[row][pack], pixels, column.at[tap][pack]);
          }
        }
      }
      __syncthreads();  // the patch is about to be refilled
    }

    struct alignas(PACKS * sizeof(__half2)) Pairs {
      __half2 at[PACKS];
    };
    const auto store = [&](int x, int y, Pairs pairs) {
      if (x < width && y < height)
        *(Pairs*)(picture.output + size_t(y * width + x) * (OUTPUTS / 2) + first_pair) = pairs;
    };
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
      Pairs near, far;  // a lane has the sums of two pixels, eight apart
      for (int pack = 0; pack < PACKS; ++pack) {
        near.at[pack] = __floats2half2_rn(sums[row][pack].x, sums[row][pack].y);
        far.at[pack] = __floats2half2_rn(sums[row][pack].z, sums[row][pack].w);
      }
      store(left + lane / 4, top + first_row + row, near);
      store(left + lane / 4 + 8, top + first_row + row, far);
    }
  }
}
