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

// N neighbouring values, moved by one instruction.
template <typename T, int N>
struct alignas(sizeof(T) * N) Pack {
  T at[N];
};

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

// Over the block's first `rows` of `columns` threads. The first row gets each column's total.
__device__ Moments reduce_columns(Moments mine, int rows, int columns) {
  __shared__ Moments shared[THREADS];
  const int row = threadIdx.x / columns;
  while (rows > 1) {
    const int kept = (rows + 1) / 2;
    if (row >= kept && row < rows) shared[threadIdx.x] = mine;
    __syncthreads();
    if (row + kept < rows) mine = merge(mine, shared[threadIdx.x + kept * columns]);
    rows = kept;
  }
  __syncthreads();  // the next call writes where this one read
  return mine;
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
  const int first = blockIdx.y * THREADS + threadIdx.x;
  Sums sums;
  int count = 0;
  if (first < packs) sums.pivot = input[first].at[0];
#pragma unroll 4
  for (int i = first; i < packs; i += gridDim.y * THREADS, count += N) {
    const Pack<T, N> pack = input[i];
    for (int k = 0; k < N; ++k) sums.add(pack.at[k]);
  }
  const Moments total = reduce_columns(sums.moments(count), THREADS, 1);
  if (threadIdx.x == 0) parts[blockIdx.x * gridDim.y + blockIdx.y] = total;
}

template <typename T, int N>
__global__ void apply_planar(const Pack<T, N>* __restrict__ input, int packs,
                             const float2* __restrict__ affines, float slope,
                             Pack<T, N>* __restrict__ output) {
  input += size_t(blockIdx.x) * packs;
  output += size_t(blockIdx.x) * packs;
  const float2 affine = affines[blockIdx.x];
#pragma unroll 4
  for (int i = packs - 1 - (blockIdx.y * THREADS + threadIdx.x); i >= 0; i -= gridDim.y * THREADS) {
    Pack<T, N> pack = input[i];
    for (int k = 0; k < N; ++k) pack.at[k] = normalize(pack.at[k], affine, slope);
    output[i] = pack;
  }
}

// An interleaved tensor is rows of pixels by columns of packs, and a thread keeps to one column.
// Grid: x counts pictures, y the parts of one, z groups of columns.
struct Walk {
  int rows, block_columns, column, first_pixel, pixel_step;
  size_t origin;

  __device__ Walk(int pixels, int columns) {
    block_columns = min(columns, THREADS);
    rows = THREADS / block_columns;
    const int row = threadIdx.x / block_columns;
    column = blockIdx.z * block_columns + threadIdx.x % block_columns;
    const bool spare = row >= rows || column >= columns;
    first_pixel = spare ? pixels : blockIdx.y * rows + row;
    pixel_step = gridDim.y * rows;
    origin = size_t(blockIdx.x) * pixels * columns + column;
  }
};

// A pixel holds columns * N values, of which those past `channels` are padding.
template <typename T, int N>
__global__ void measure_interleaved(const Pack<T, N>* __restrict__ input, int pixels, int columns,
                                    int channels, Moments* __restrict__ parts) {
  const Walk walk(pixels, columns);
  input += walk.origin;
  Sums sums[N];
  int count = 0;
  if (walk.first_pixel < pixels) {
    const Pack<T, N> pack = input[size_t(walk.first_pixel) * columns];
    for (int k = 0; k < N; ++k) sums[k].pivot = pack.at[k];
  }
#pragma unroll 4
  for (int pixel = walk.first_pixel; pixel < pixels; pixel += walk.pixel_step, ++count) {
    const Pack<T, N> pack = input[size_t(pixel) * columns];
    for (int k = 0; k < N; ++k) sums[k].add(pack.at[k]);
  }
#pragma unroll
  for (int k = 0; k < N; ++k) {
    const Moments total = reduce_columns(sums[k].moments(count), walk.rows, walk.block_columns);
    const int channel = walk.column * N + k;
    if (threadIdx.x < walk.block_columns && channel < channels)
      parts[(blockIdx.x * channels + channel) * gridDim.y + blockIdx.y] = total;
  }
}

template <typename T, int N>
__global__ void apply_interleaved(const Pack<T, N>* __restrict__ input, int pixels, int columns,
                                  int channels, const float2* __restrict__ affines, float slope,
                                  Pack<T, N>* __restrict__ output) {
  const Walk walk(pixels, columns);
  input += walk.origin;
  output += walk.origin;
  const int first_channel = walk.column * N;
  float2 affine[N];
  for (int k = 0; k < N; ++k)
    affine[k] = affines[blockIdx.x * channels + min(first_channel + k, channels - 1)];
#pragma unroll 4
  for (int pixel = pixels - 1 - walk.first_pixel; pixel >= 0; pixel -= walk.pixel_step) {
    Pack<T, N> pack = input[size_t(pixel) * columns];
    for (int k = 0; k < N; ++k)
      pack.at[k] = first_channel + k < channels ? normalize(pack.at[k], affine[k], slope) : T(0.0f);
    output[size_t(pixel) * columns] = pack;
  }
}

// Grid: x counts channels over the whole batch.
template <typename T>
__global__ void combine(const Moments* __restrict__ parts, int part_count, int channels,
                        const T* __restrict__ scale, const T* __restrict__ bias, float epsilon,
                        float2* __restrict__ affines) {
  Moments total = {};
  for (int i = threadIdx.x; i < part_count; i += THREADS)
    total = merge(total, parts[blockIdx.x * part_count + i]);
  total = reduce_columns(total, min(part_count, THREADS), 1);
  if (threadIdx.x > 0) return;
  const int channel = blockIdx.x % channels;
  const float gain = float(scale[channel]) / sqrtf(total.squares / total.count + epsilon);
  affines[blockIdx.x] = {gain, float(bias[channel]) - total.mean * gain};
}
