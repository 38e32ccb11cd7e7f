// Stands in for CUDA and for kernels/common/threads.cuh, with one thread to a thread block.

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#define __device__
#define __forceinline__ inline
#define __shared__ static
#define KERNEL(threads, resident) extern "C" void
#define FOR_EACH(i, count) for (int i = 0; i < (count); ++i)
#define FOR_EACH_WARP FOR_EACH
#define FOR_EACH_LANE FOR_EACH

constexpr int SHARED_BYTES = 64 << 10;

using std::max;
using std::min;

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct Index {
  unsigned x, y;
};
constexpr Index threadIdx{0, 0}, blockDim{1, 1};
inline Index blockIdx, gridDim;

inline void __syncthreads() {}
inline bool __syncthreads_or(bool mine) { return mine; }
inline void __syncwarp() {}
inline int __clz(unsigned bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int __ffsll(unsigned long long bits) { return __builtin_ffsll(bits); }
inline int atomicAdd(int* sum, int term) { return (*sum += term) - term; }
inline void atomicOr(unsigned long long* bits, unsigned long long more) { *bits |= more; }
inline void atomicMin(int* least, int value) { *least = min(*least, value); }
inline void atomicOr(unsigned* bits, unsigned more) { *bits |= more; }
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b >> shift & 255);
  return sum;
}
inline unsigned __ldg(const unsigned* word) { return *word; }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) << (shift & 31) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) >> (shift & 31);
}
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned chosen = 0;
  for (int i = 0; i < 4; ++i) chosen |= (bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return chosen;
}
inline unsigned __brev(unsigned bits) {
  bits = (bits & 0x55555555) << 1 | (bits >> 1 & 0x55555555);
  bits = (bits & 0x33333333) << 2 | (bits >> 2 & 0x33333333);
  return __builtin_bswap32((bits & 0x0F0F0F0F) << 4 | (bits >> 4 & 0x0F0F0F0F));
}

// No other thread block runs meanwhile, so a wait that is needed at all is one that fails.
inline void publish(int& counter, int value) { counter = value; }
inline bool wait_for(const int& counter, int value) { return counter >= value; }

template <typename T>
T* kept_in_register(T* shared) {
  return shared;
}

template <typename Step>
void repeat_in_step(Step step) {
  while (step()) continue;
}

template <typename T>
T prefix_sum(T value, T& total) {
  const T before = total;
  total = total + value;
  return before;
}
