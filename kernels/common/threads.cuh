// How the threads of a thread block work together.
//
// The decoders use nothing else of CUDA's, and assume no number of threads. So they also run on a
// CPU, with one thread to a thread block, where tests/support/host/threads.h stands in for this file.

// `resident` thread blocks are to fit on a multiprocessor, which limits a thread's registers.
#define KERNEL(threads, resident) extern "C" __global__ __launch_bounds__(threads, resident) void

// A multiprocessor's shared memory.
#if __CUDA_ARCH__ < 800
constexpr int SHARED_BYTES = 64 << 10;
#elif __CUDA_ARCH__ == 860 || __CUDA_ARCH__ == 890 || __CUDA_ARCH__ >= 1200
constexpr int SHARED_BYTES = 100 << 10;
#else
constexpr int SHARED_BYTES = 164 << 10;  // or more
#endif

// Shares the values of `i` from 0 to `count` among the threads.
#define FOR_EACH(i, count) for (int i = threadIdx.x; i < (count); i += blockDim.x)
// These share them among the warps, and among the threads of one warp.
#define FOR_EACH_WARP(i, count) for (int i = threadIdx.x / 32; i < (count); i += blockDim.x / 32)
#define FOR_EACH_LANE(i, count) for (int i = threadIdx.x % 32; i < (count); i += 32)

// Calls `step` until it returns false. The vote brings a warp's threads back together after each
// call. In a plain loop they part for good at the first branch, and then run one at a time.
template <typename Step>
__device__ void repeat_in_step(Step step) {
  unsigned lanes = __activemask();
  for (bool more = true; more;) {
    more = step();
    lanes = __ballot_sync(lanes, more);
  }
}

template <typename T>
__device__ T from_lower_lane(T value, int distance) {
  int words[sizeof(T) / 4];
  memcpy(words, &value, sizeof(T));
  for (int& word : words) word = __shfl_up_sync(~0u, word, distance);
  memcpy(&value, words, sizeof(T));
  return value;
}

template <typename T>
__device__ T sum_through_lane(T value) {
  for (int distance = 1; distance < 32; distance *= 2) {
    const T lower = from_lower_lane(value, distance);
    if (threadIdx.x % 32 >= distance) value = lower + value;
  }
  return value;
}

// Returns `total` plus the values of all lower threads, then adds every thread's to `total`.
// All threads must call it. The order of a sum's terms is kept.
template <typename T>
__device__ T prefix_sum(T value, T& total) {
  __shared__ T warps[32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, warp_count = blockDim.x / 32;
  const T through = sum_through_lane(value), lower = from_lower_lane(through, 1);
  if (lane == 31) warps[warp] = through;
  __syncthreads();
  if (warp == 0) warps[lane] = sum_through_lane(lane < warp_count ? warps[lane] : T{});
  __syncthreads();
  const T before = warp ? total + warps[warp - 1] : total;
  total = total + warps[warp_count - 1];
  __syncthreads();
  return lane ? before + lower : before;
}

// The same address in shared memory, but one that the compiler must keep in a register. It would
// otherwise work the address out anew inside a loop. All threads must call it.
template <typename T>
__device__ T* kept_in_register(T* shared) {
  const unsigned address = __cvta_generic_to_shared(shared);
  return (T*)__cvta_shared_to_generic(__shfl_sync(~0u, address, 0));
}

// Sets a counter that other thread blocks wait for. They then see all that this one has written.
// All threads must call it.
__device__ inline void publish(int& counter, int value) {
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) *(volatile int*)&counter = value;
}

// False if the counter is still below `value` after some ten seconds.
__device__ inline bool wait_for(const int& counter, int value) {
  constexpr int NAP_NANOSECONDS = 1000, MAX_NAPS = 10'000'000;
  for (int naps = 0; *(const volatile int*)&counter < value; ++naps) {
    if (naps == MAX_NAPS) return false;
    __nanosleep(NAP_NANOSECONDS);
  }
  __threadfence();
  return true;
}
