// What the PNG decoder's stages share. docs/contributors/decoders.md shows how they fit together.
//
// The *stream* is the contents of the IDAT chunks, joined. It inflates to the *rows*, each of which
// is a filter's number followed by filtered bytes.

// The start of a payload, which foveate/decoders/png.py writes. After it comes each IDAT chunk's
// end in the stream, and then the file.
struct alignas(16) Header {
  int depth, channels;  // a palette index counts as one channel
  int transparent;      // the RGB colour that stands for white, with red lowest, or else -1
  int row_bytes;        // with the filter's number
  int stream_bytes, idat_count;
  int first_idat;                   // where its contents begin in the payload
  int stream_offset, marks_offset;  // in the scratch memory
  int declined;                     // a stage sets it, and the later stages then do nothing
  unsigned char palette[256][3];    // BGR on white, for each index or grey level
};

struct Picture {
  Header& header;
  unsigned char* rows;  // they overwrite the payload's copy, once the stream has been gathered
  unsigned char* stream;
  unsigned* marks;  // a bit for each byte of `rows`, which is set where a match begins
  int size;         // of `rows`

  __device__ explicit Picture(const Job& job)
      : header(*(Header*)job.scratch),
        rows(job.scratch + sizeof(Header)),
        stream(job.scratch + header.stream_offset),
        marks((unsigned*)(job.scratch + header.marks_offset)),
        size(header.row_bytes * job.height) {}
};

// A match repeats `length` bytes from `distance` bytes before it. It is at least three bytes long,
// so those can hold its two numbers until it is expanded.
struct Match {
  int length, distance;

  __device__ void store(unsigned char* place) const {
    place[0] = length - 3;
    place[1] = distance - 1;
    place[2] = (distance - 1) >> 8;
  }

  __device__ static Match load(const unsigned char* place) {
    return {place[0] + 3, (place[1] | place[2] << 8) + 1};
  }
};

constexpr int CHECKSUM_BYTES = 4;  // they end the stream
