// Reads the segments of a file that lie before a scan.
//
// It takes only what libjpeg would read in the same way, and declines all else.

// These bound the time that a file's headers can take. They are below the CPU reader's limits,
// so a file past those is refused whichever decoder gets it first.
constexpr int MAX_SEGMENTS = 1024, MAX_TABLE_BYTES = 1 << 16;

enum Marker {
  BASELINE_FRAME = 0xC0, EXTENDED_FRAME = 0xC1, PROGRESSIVE_FRAME = 0xC2, HUFFMAN_TABLES = 0xC4,
  FIRST_RESTART = 0xD0, START_OF_IMAGE = 0xD8, END_OF_IMAGE = 0xD9, START_OF_SCAN = 0xDA,
  QUANTIZATION_TABLES = 0xDB, RESTART_INTERVAL = 0xDD, FIRST_APPLICATION = 0xE0, ADOBE = 0xEE,
  COMMENT = 0xFE, REFUSED = 0,
};

// The segments that matter. A table that is defined twice counts as its last definition.
struct Header {
  Bytes frame, scan, quantization[4], huffman[2][4];
  int restart_mcus, segments, table_bytes;
  bool progressive, adobe_rgb;

  // Reads from byte `start` to the next START_OF_SCAN or END_OF_IMAGE, and returns which it was.
  __device__ int read(const File& picture, int start) {
    Bytes rest = Bytes{picture.file, int(picture.job.size)}.from(start);
    if (start == 0) {
      if (rest.pair(0) != (0xFF00 | START_OF_IMAGE)) return REFUSED;
      rest = rest.from(2);
    }
    for (; segments < MAX_SEGMENTS && rest[0] == 0xFF; ++segments) {
      const int marker = rest[1], length = rest.pair(2);
      if (marker == END_OF_IMAGE) return marker;
      if (marker == 0xFF) {  // a fill byte
        rest = rest.from(1);
        continue;
      }
      if (length < 2 || 2 + length > rest.size) return REFUSED;
      if (marker < FIRST_APPLICATION && (table_bytes += length) > MAX_TABLE_BYTES) return REFUSED;
      if (!read_segment(marker, {rest.start + 4, length - 2})) return REFUSED;
      if (marker == START_OF_SCAN) return marker;
      rest = rest.from(2 + length);
    }
    return REFUSED;
  }

  __device__ bool read_segment(int marker, Bytes body) {
    switch (marker) {
      case BASELINE_FRAME:
      case EXTENDED_FRAME:
      case PROGRESSIVE_FRAME:
        if (frame.start) return false;
        frame = body, progressive = marker == PROGRESSIVE_FRAME;
        return true;
      case START_OF_SCAN:
        scan = body;
        return true;
      case RESTART_INTERVAL:
        restart_mcus = body.pair(0);
        return body.size == 2;
      case QUANTIZATION_TABLES:
        for (; body.size >= 65 && body[0] < 4; body = body.from(65))
          quantization[body[0]] = {body.start + 1, 64};
        return body.size == 0;
      case HUFFMAN_TABLES:
        return read_huffman_tables(body);
      case ADOBE:
        if (body.pair(0) == ('A' << 8 | 'd')) adobe_rgb |= body[11] != 1;
        return true;
      default:
        return (marker & 0xF0) == FIRST_APPLICATION || marker == COMMENT;
    }
  }

  __device__ bool read_huffman_tables(Bytes body) {
    for (int tables = 0; tables < 8 && body.size; ++tables) {
      int symbols = 0;
      for (int length = 1; length <= 16; ++length) symbols += body[length];
      if (body[0] & ~0x13 || symbols > 256 || 17 + symbols > body.size) return false;
      huffman[body[0] >> 4][body[0] & 3] = {body.start + 1, 16 + symbols};
      body = body.from(17 + symbols);
    }
    return body.size == 0;
  }

  __device__ int components() const { return frame[5]; }
  __device__ int id(int c) const { return frame[6 + 3 * c]; }
  __device__ int sampling(int c) const { return frame[7 + 3 * c]; }
  __device__ Bytes quantization_of(int c) const { return quantization[frame[8 + 3 * c]]; }
  __device__ int scan_start(const File& picture) const {
    return scan.start + scan.size - picture.file;
  }

  // An MCU's luma blocks. A lone component's MCU is one block, whatever its sampling factors.
  __device__ int h() const { return components() == 1 ? 1 : sampling(0) >> 4; }
  __device__ int v() const { return components() == 1 ? 1 : sampling(0) & 15; }

  __device__ bool has_supported_frame(const Job& job) const {
    if (frame[0] != 8 || frame.pair(1) != job.height || frame.pair(3) != job.width) return false;
    if (components() != 1 && components() != 3) return false;
    if (frame.size != 6 + 3 * components()) return false;
    for (int c = 0; c < components(); ++c)
      if (frame[8 + 3 * c] > 3) return false;
    const int across = sampling(0) >> 4, down = sampling(0) & 15;
    if (across < 1 || across > 2 || down < 1 || down > 2) return false;
    if (components() == 1) return true;
    if (adobe_rgb || (id(0) == 'R' && id(1) == 'G' && id(2) == 'B')) return false;
    if (id(0) == id(1) || id(0) == id(2) || id(1) == id(2)) return false;
    return sampling(1) == 0x11 && sampling(2) == 0x11;
  }
};
