// Runs kernels/convolution.cu on a CPU. A block's threads are coroutines that take turns, and the
// matrix instructions deal their operands to the lanes as the PTX manual lays down.

#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <functional>

#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(threads)

using std::max;
using std::min;

struct uint2 { unsigned x, y; };
struct uint4 { unsigned x, y, z, w; };
struct float2 { float x, y; };
struct float4 { float x, y, z, w; };
struct __half2 { _Float16 x, y; };

static uint2 threadIdx, blockIdx, gridDim;
constexpr int THREADS = 128;
static ucontext_t scheduler, threads[THREADS];

// Every thread waits at the same places, so one round of turns is a barrier.
static void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }
static uint2 __ldg(const uint2* address) { return *address; }
static __half2 __floats2half2_rn(float x, float y) { return {_Float16(x), _Float16(y)}; }
static void copy(uint4* target, const uint4* source, bool zero) { *target = zero ? uint4{} : *source; }
static void finish_copies() { __syncthreads(); }

// What each lane of this thread's warp passed. Two sets take turns, so no lane overwrites what a
// slower one has yet to read.
template <typename T>
static const T* from_all_lanes(T mine) {
  static T sets[2][THREADS];
  static bool turns[THREADS];
  T* set = sets[turns[threadIdx.x] ^= 1];
  set[threadIdx.x] = mine;
  __syncthreads();
  return set + threadIdx.x / 32 * 32;
}

// ldmatrix.x4: lanes 8m to 8m + 7 point at the rows of matrix m, and four lanes share a row.
static uint4 load_matrix(const uint4* pack) {
  const uint4* rows = from_all_lanes(*pack);
  const int lane = threadIdx.x % 32;
  unsigned words[4];
  for (int m = 0; m < 4; ++m) memcpy(&words[m], (char*)&rows[8 * m + lane / 4] + lane % 4 * 4, 4);
  return {words[0], words[1], words[2], words[3]};
}

// mma.m16n8k16.
static void multiply(float4& sums, uint4 a, uint2 b) {
  struct Operands { float a[8], b[4]; } mine;
  _Float16 halves[12];
  memcpy(halves, &a, 16), memcpy(halves + 8, &b, 8);
  std::copy_n(halves, 8, mine.a), std::copy_n(halves + 8, 4, mine.b);
  const Operands* lanes = from_all_lanes(mine);
  const auto product = [&](int row, int column) {
    float sum = 0;
    for (int k = 0; k < 16; ++k)
      sum += lanes[row % 8 * 4 + k % 8 / 2].a[k / 8 * 4 + row / 8 * 2 + k % 2] *
             lanes[column * 4 + k % 8 / 2].b[k / 8 * 2 + k % 2];
    return sum;
  };
  const int row = threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
  sums.x += product(row, column), sums.y += product(row, column + 1);
  sums.z += product(row + 8, column), sums.w += product(row + 8, column + 1);
}

static void run_block(const std::function<void()>& kernel) {
  static char stacks[THREADS][64 << 10];
  static const std::function<void()>* body;
  static bool finished;
  body = &kernel, finished = false;
  for (int i = 0; i < THREADS; ++i) {
    getcontext(&threads[i]);
    threads[i].uc_stack = {stacks[i], 0, sizeof stacks[i]};
    threads[i].uc_link = &scheduler;
    makecontext(&threads[i], [] { (*body)(), finished = true; }, 0);
  }
  while (!finished)
    for (threadIdx.x = 0; threadIdx.x < THREADS; ++threadIdx.x)
      swapcontext(&scheduler, &threads[threadIdx.x]);
}

#include "convolution.cu"

// The test defines KERNEL as one instance of the template.
extern "C" void launch(int blocks, int slices, Picture* picture, uint2* weights, float2* biases) {
  gridDim = {unsigned(blocks), unsigned(slices)};
  for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y)
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x)
      run_block([=] { KERNEL(picture, weights, biases); });
}
