// InstanceNorm with an optional leaky ReLU, for NCHW ("planar") and NHWC ("interleaved") tensors.
//
//   measure_*  Several blocks share a channel, and each reduces its part in shared memory.
//   combine    Merges those parts into one scale and one shift for each channel.
//   apply_*    y = x * scale + shift, then the activation. It goes backwards, to begin with
//              what measure_* has left in the L2 cache.
//
// Statistics are FP32 whatever the tensor is, and never come from raw sums of squares, which
// lose everything when the mean is large against the deviation.

#include <cuda_fp16.h>

constexpr int THREADS = 256;
constexpr int BLOCKS_PER_MULTIPROCESSOR = 3;  // as instance_norm.py assumes
constexpr int LOADS_IN_FLIGHT = 8;

// N neighbouring values, moved by one instruction.
template <typename T, int N>
struct alignas(sizeof(T) * N) Pack {
  T at[N];
};

// How many of first, first + step, ... lie below `end`.
__device__ inline int steps(int first, int end, int step) {
  return first < end ? (end - first - 1) / step + 1 : 0;
}

// Calls use(index, input[index]) for `count` indexes. The loads are grouped by hand: an unrolled
// loop tests its bound between them, and so waits for each in turn.
template <typename P, typename Use>
__device__ inline void sweep(const P* input, long long index, long long step, int count, Use use) {
  for (; count >= LOADS_IN_FLIGHT; count -= LOADS_IN_FLIGHT) {
    P packs[LOADS_IN_FLIGHT];
    for (int i = 0; i < LOADS_IN_FLIGHT; ++i) packs[i] = input[index + i * step];
    for (int i = 0; i < LOADS_IN_FLIGHT; ++i, index += step) use(index, packs[i]);
  }
  for (; count > 0; --count, index += step) use(index, input[index]);
}

struct Moments {
  float count, mean, squares;  // squares: the sum of squared distances from the mean
};

// Chan, Golub and LeVeque's pairwise update.
__device__ inline Moments merge(Moments a, Moments b) {
  const float count = a.count + b.count;
  const float share = count > 0.0f ? b.count / count : 0.0f, gap = b.mean - a.mean;
  return {count, a.mean + gap * share, a.squares + b.squares + gap * gap * a.count * share};
}

// One thread's sums, taken about a value from its own data so that they stay small.
struct Sums {
  float pivot = 0.0f, linear = 0.0f, square = 0.0f;

  __device__ void add(float value) {
    linear += value - pivot;
    square += (value - pivot) * (value - pivot);
  }

  __device__ Moments moments(float count) const {
    const float offset = count > 0.0f ? linear / count : 0.0f;
    return {count, pivot + offset, fmaxf(square - linear * offset, 0.0f)};
  }
};

// Over the block's first `rows` of `columns` threads. The first row gets each column's N totals.
template <int N>
__device__ void reduce_columns(Moments (&mine)[N], int rows, int columns) {
  __shared__ Moments shared[N][THREADS];
  const int row = threadIdx.x / columns;
  while (rows > 1) {
    const int kept = (rows + 1) / 2;
    if (row >= kept && row < rows)
      for (int k = 0; k < N; ++k) shared[k][threadIdx.x] = mine[k];
    __syncthreads();
    if (row + kept < rows)
      for (int k = 0; k < N; ++k) mine[k] = merge(mine[k], shared[k][threadIdx.x + kept * columns]);
    rows = kept;
  }
}

template <typename T>
__device__ inline T normalize(T value, float2 affine, float slope) {
  const float y = float(value) * affine.x + affine.y;
  return T(y < 0.0f ? y * slope : y);
}

// Grid: x counts channels over the whole batch, y the parts of one.
template <typename T, int N>
__global__ void measure_planar(const Pack<T, N>* __restrict__ input, int packs,
                               Moments* __restrict__ parts) {
  input += size_t(blockIdx.x) * packs;
  const int first = blockIdx.y * THREADS + threadIdx.x, step = gridDim.y * THREADS;
  const int count = steps(first, packs, step);
  Sums sums;
  if (count) sums.pivot = input[first].at[0];
  sweep(input, first, step, count, [&](long long, Pack<T, N> pack) {
    for (int k = 0; k < N; ++k) sums.add(pack.at[k]);
  });
  Moments total[] = {sums.moments(count * N)};
  reduce_columns(total, THREADS, 1);
  if (threadIdx.x == 0) parts[blockIdx.x * gridDim.y + blockIdx.y] = total[0];
}

template <typename T, int N>
__global__ void apply_planar(const Pack<T, N>* __restrict__ input, int packs,
                             const float2* __restrict__ affines, float slope,
                             Pack<T, N>* __restrict__ output) {
  input += size_t(blockIdx.x) * packs;
  output += size_t(blockIdx.x) * packs;
  const float2 affine = affines[blockIdx.x];
  const int first = blockIdx.y * THREADS + threadIdx.x, step = gridDim.y * THREADS;
  const int count = steps(first, packs, step);
  sweep(input, packs - 1 - first, -step, count, [&](long long index, Pack<T, N> pack) {
    for (int k = 0; k < N; ++k) pack.at[k] = normalize(pack.at[k], affine, slope);
    output[index] = pack;
  });
}

// An interleaved tensor is rows of pixels by columns of packs, and a thread keeps to one column.
// Grid: x counts pictures, y the parts of one, z groups of columns.
struct Walk {
  int rows, block_columns, column, count;
  long long from_start, from_end, step;  // in packs

  __device__ Walk(int pixels, int columns) {
    block_columns = min(columns, THREADS);
    rows = THREADS / block_columns;
    const int row = threadIdx.x / block_columns, pixel = blockIdx.y * rows + row;
    column = blockIdx.z * block_columns + threadIdx.x % block_columns;
    count = row < rows && column < columns ? steps(pixel, pixels, gridDim.y * rows) : 0;
    const long long picture = (long long)blockIdx.x * pixels;
    from_start = (picture + pixel) * columns + column;
    from_end = (picture + pixels - 1 - pixel) * columns + column;
    step = (long long)gridDim.y * rows * columns;
  }
};

// A pixel holds columns * N values, of which those past `channels` are padding.
template <typename T, int N>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR)
    measure_interleaved(const Pack<T, N>* __restrict__ input, int pixels, int columns, int channels,
                        Moments* __restrict__ parts) {
  const Walk walk(pixels, columns);
  Sums sums[N];
  if (walk.count) {
    const Pack<T, N> pack = input[walk.from_start];
    for (int k = 0; k < N; ++k) sums[k].pivot = pack.at[k];
  }
  sweep(input, walk.from_start, walk.step, walk.count, [&](long long, Pack<T, N> pack) {
    for (int k = 0; k < N; ++k) sums[k].add(pack.at[k]);
  });
  Moments totals[N];
  for (int k = 0; k < N; ++k) totals[k] = sums[k].moments(walk.count);
  reduce_columns(totals, walk.rows, walk.block_columns);
  if (threadIdx.x >= walk.block_columns) return;
  for (int k = 0; k < N; ++k)
    if (const int channel = walk.column * N + k; channel < channels)
      parts[(blockIdx.x * channels + channel) * gridDim.y + blockIdx.y] = totals[k];
}

template <typename T, int N>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR)
    apply_interleaved(const Pack<T, N>* __restrict__ input, int pixels, int columns, int channels,
                      const float2* __restrict__ affines, float slope,
                      Pack<T, N>* __restrict__ output) {
  const Walk walk(pixels, columns);
  const int first_channel = walk.column * N;
  float2 affine[N];
  for (int k = 0; k < N; ++k)
    affine[k] = affines[blockIdx.x * channels + min(first_channel + k, channels - 1)];
  const T zero = 0.0f;
  sweep(input, walk.from_end, -walk.step, walk.count, [&](long long index, Pack<T, N> pack) {
    for (int k = 0; k < N; ++k) {
      const T y = normalize(pack.at[k], affine[k], slope);  // even of padding, to spare a branch
      pack.at[k] = first_channel + k < channels ? y : zero;
    }
    output[index] = pack;
  });
}

// Grid: x counts channels over the whole batch.
template <typename T>
__global__ void combine(const Moments* __restrict__ parts, int part_count, int channels,
                        const T* __restrict__ scale, const T* __restrict__ bias, float epsilon,
                        float2* __restrict__ affines) {
  Moments totals[1] = {}, &total = totals[0];
  for (int i = threadIdx.x; i < part_count; i += THREADS)
    total = merge(total, parts[blockIdx.x * part_count + i]);
  reduce_columns(totals, min(part_count, THREADS), 1);
  if (threadIdx.x > 0) return;
  const int channel = blockIdx.x % channels;
  const float gain = float(scale[channel]) / sqrtf(total.squares / total.count + epsilon);
  affines[blockIdx.x] = {gain, float(bias[channel]) - total.mean * gain};
}
