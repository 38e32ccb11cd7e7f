// What both JPEG decoders know of a batch. docs/contributors/decoders.md shows their stages.
//
// Their program.py joins these files, and defines the constants that it needs too, such as
// CHUNK_BYTES. Each kernel takes a whole batch. "Block" alone means JPEG's 8x8 samples.

enum Status { DECODED, UNSUPPORTED, BAD_MARKERS, UNSYNCHRONIZED, DAMAGED, OUT_OF_RANGE };

// What the host knows of a picture, and where its share of each of the batch's arrays begins.
struct Job {
  const uint4* source;  // the file, in host memory
  unsigned char* target;
  long long size, width, height;
  long long first_span, first_chunk, first_group, first_tile;
};

// The start of each decoder's `Batch`.
struct Files {
  long long picture_count, chunk_count;
  const Job* jobs;
  unsigned char* files;
  unsigned char* scans;
  int* statuses;
};

// The start of each decoder's `Picture`.
struct File {
  const Job& job;
  int& status;
  unsigned char* file;
  unsigned* scan;  // unstuffed, in words whose first bit is the highest

  __device__ File(const Files& batch, int index)
      : job(batch.jobs[index]),
        status(batch.statuses[index]),
        file(batch.files + job.first_span * SPAN_BYTES),
        scan((unsigned*)(batch.scans + job.first_span * SPAN_BYTES)) {}

  // A barrier. All threads get one answer, even while another thread block sets the status.
  __device__ bool declined() const { return __syncthreads_or(status != DECODED); }
};

// A part of the file. Reading past its end gives zeros.
struct Bytes {
  const unsigned char* start;
  int size;

  __device__ int operator[](int i) const { return i < size ? start[i] : 0; }
  __device__ int pair(int i) const { return (*this)[i] << 8 | (*this)[i + 1]; }
  __device__ Bytes from(int i) const { return {start + i, size - i}; }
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
