// One picture's work, for a decoder whose kernels each take an array of these.
//
// Row y of a grid works on picture y. The kernels pass their results on in the picture's scratch
// memory, which begins with a copy of its payload. decoders/programs.py is the host's side.

struct Job {
  const uint4* source;  // the payload, in page-locked host memory
  unsigned char* target;  // packed BGR rows
  unsigned char* scratch;
  int* status;  // in host memory too. It stays non-zero unless the picture is decoded.
  long long size, width, height;

  // The scratch memory that follows the payload's copy. It is aligned to 16 bytes.
  __device__ unsigned char* workspace() const { return scratch + (size + 15) / 16 * 16; }
};

// Shares the values of `i` from 0 to `count` among the threads of all of a picture's thread blocks.
#define FOR_EACH_IN_ROW(i, count) \
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)

// Copies each payload to the device. To queue a copy for each would cost the host far more.
KERNEL(FETCH_THREADS, 1) fetch(const Job* jobs) {
  const Job job = jobs[blockIdx.y];
  FOR_EACH_IN_ROW(i, divide_up(job.size, sizeof(uint4))) ((uint4*)job.scratch)[i] = job.source[i];
}
