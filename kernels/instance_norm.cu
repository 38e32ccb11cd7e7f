// InstanceNorm with an optional leaky ReLU, for NCHW ("planar") and NHWC ("interleaved") tensors.
//
//   measure_*  Several blocks share a channel, and each reduces its part in shared memory.
//   combine    Merges those parts into one scale and one shift for each channel.
//   apply_*    y = x * scale + shift, then the activation, then any residual sum. It goes
//              backwards, to begin with what measure_* has left in the L2 cache.
//
// Statistics are FP32 whatever the tensor is, and never come from raw sums of squares, which
// lose everything when the mean is large against the deviation.

#include <cuda_fp16.h>

constexpr int THREADS = 256;
constexpr int BLOCKS_PER_MULTIPROCESSOR = 3;  // as instance_norm.py assumes
constexpr int LOADS_IN_FLIGHT = 8;

// All that changes from picture to picture. The output may be the input.
struct Tensors {
  const void* input;
  const void* residual;  // null, or a tensor to add to the result
  void* output;
  long long pixels;
};

// TensorRT's plugin passes them as an argument. A CUDA graph's arguments are fixed, so it passes
// their address, and serves any size.
__device__ inline Tensors read(Tensors given) { return given; }
__device__ inline Tensors read(const Tensors* given) { return *given; }

// N neighbouring values, moved by one instruction.
template <typename T, int N>
struct alignas(sizeof(T) * N) Pack {
  T at[N];
};

// How many of first, first + step, ... lie below `end`.
__device__ inline int steps(int first, int end, int step) {
  return first < end ? (end - first - 1) / step + 1 : 0;
}

// Calls use(index, load(index)) for `count` indexes. The loads are grouped by hand: an unrolled
// loop tests its bound between them, and so waits for each in turn.
template <int GROUP = LOADS_IN_FLIGHT, typename Load, typename Use>
__device__ inline void sweep(long long index, long long step, int count, Load load, Use use) {
  for (; count >= GROUP; count -= GROUP) {
    decltype(load(index)) loaded[GROUP];
    for (int i = 0; i < GROUP; ++i) loaded[i] = load(index + i * step);
    for (int i = 0; i < GROUP; ++i, index += step) use(index, loaded[i]);
  }
  for (; count > 0; --count, index += step) use(index, load(index));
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

// One pack of the input, and of the residual if there is one.
template <typename T, int N>
struct Operands {
  Pack<T, N> input, residual;

  __device__ static Operands load(const Tensors& tensors, long long index) {
    const auto at = [=](const void* tensor) { return ((const Pack<T, N>*)tensor)[index]; };
    return {at(tensors.input), tensors.residual ? at(tensors.residual) : Pack<T, N>{}};
  }

  __device__ T normalize(int k, float2 affine, float slope) const {
    const float y = float(input.at[k]) * affine.x + affine.y;
    return T((y < 0.0f ? y * slope : y) + float(residual.at[k]));
  }
};

// Grid: x counts channels over the whole batch, y the parts of one.
template <typename T, int N>
__global__ void measure_planar(Tensors tensors, Moments* __restrict__ parts) {
  const int packs = tensors.pixels / N;
  const Pack<T, N>* input = (const Pack<T, N>*)tensors.input + size_t(blockIdx.x) * packs;
  const int first = blockIdx.y * THREADS + threadIdx.x, step = gridDim.y * THREADS;
  const int count = steps(first, packs, step);
  Sums sums;
  if (count) sums.pivot = input[first].at[0];
  const auto load = [=](long long index) { return input[index]; };
  sweep(first, step, count, load, [&](long long, Pack<T, N> pack) {
    for (int k = 0; k < N; ++k) sums.add(pack.at[k]);
  });
  Moments total[] = {sums.moments(count * N)};
  reduce_columns(total, THREADS, 1);
  if (threadIdx.x == 0) parts[blockIdx.x * gridDim.y + blockIdx.y] = total[0];
}

template <typename T, int N>
__global__ void apply_planar(Tensors tensors, const float2* __restrict__ affines, float slope) {
  const int packs = tensors.pixels / N;
  const float2 affine = affines[blockIdx.x];
  const int first = blockIdx.y * THREADS + threadIdx.x, step = gridDim.y * THREADS;
  const long long last = (blockIdx.x + 1ll) * packs - 1;
  const auto load = [=](long long index) { return Operands<T, N>::load(tensors, index); };
  const auto store = [&](long long index, Operands<T, N> operands) {
    Pack<T, N> pack;
    for (int k = 0; k < N; ++k) pack.at[k] = operands.normalize(k, affine, slope);
    ((Pack<T, N>*)tensors.output)[index] = pack;
  };
  sweep<LOADS_IN_FLIGHT / 2>(last - first, -step, steps(first, packs, step), load, store);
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
template <typename T, int N, typename Given = Tensors>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR)
    measure_interleaved(Given given, int columns, int channels, Moments* __restrict__ parts) {
  const Tensors tensors = read(given);
  const Walk walk(tensors.pixels, columns);
  const auto load = [=](long long index) { return ((const Pack<T, N>*)tensors.input)[index]; };
  Sums sums[N];
  if (walk.count) {
    const Pack<T, N> pack = load(walk.from_start);
    for (int k = 0; k < N; ++k) sums[k].pivot = pack.at[k];
  }
  sweep(walk.from_start, walk.step, walk.count, load, [&](long long, Pack<T, N> pack) {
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

template <typename T, int N, typename Given = Tensors>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR)
    apply_interleaved(Given given, int columns, int channels, const float2* __restrict__ affines,
                      float slope) {
  const Tensors tensors = read(given);
  const Walk walk(tensors.pixels, columns);
  const int first_channel = walk.column * N;
  float2 affine[N];
  for (int k = 0; k < N; ++k)
    affine[k] = affines[blockIdx.x * channels + min(first_channel + k, channels - 1)];
  const T zero = 0.0f;
  const auto load = [=](long long index) { return Operands<T, N>::load(tensors, index); };
  const auto store = [&](long long index, Operands<T, N> operands) {
    Pack<T, N> pack;
    for (int k = 0; k < N; ++k) {
      const T y = operands.normalize(k, affine[k], slope);  // even of padding, to spare a branch
      pack.at[k] = first_channel + k < channels ? y : zero;
    }
    ((Pack<T, N>*)tensors.output)[index] = pack;
  };
  sweep<LOADS_IN_FLIGHT / 2>(walk.from_end, -walk.step, walk.count, load, store);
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
