// Searches, sums and copies that the decoders share.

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
