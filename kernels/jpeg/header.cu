// Stage 1: reads a file's header into its Frame, and builds its Huffman tables.
//
// It takes only what libjpeg would read in the same way, and declines all else.

constexpr int MAX_SEGMENTS = 1024;  // bounds the time that a header can take

enum Marker {
  BASELINE_FRAME = 0xC0, EXTENDED_FRAME = 0xC1, HUFFMAN_TABLES = 0xC4, FIRST_RESTART = 0xD0,
  START_OF_IMAGE = 0xD8, END_OF_IMAGE = 0xD9, START_OF_SCAN = 0xDA, QUANTIZATION_TABLES = 0xDB,
  RESTART_INTERVAL = 0xDD, FIRST_APPLICATION = 0xE0, ADOBE = 0xEE, COMMENT = 0xFE,
};

// A part of the file. Reading past its end gives zeros.
struct Bytes {
  const unsigned char* start;
  int size;

  __device__ int operator[](int i) const { return i < size ? start[i] : 0; }
  __device__ int pair(int i) const { return (*this)[i] << 8 | (*this)[i + 1]; }
  __device__ Bytes from(int i) const { return {start + i, size - i}; }
};

// The segments that matter. A table that is defined twice counts as its last definition.
struct Header {
  Bytes frame, scan, quantization[4], huffman[2][4];
  int restart_mcus;
  bool adobe_rgb;

  __device__ bool read(Bytes rest) {
    if (rest.pair(0) != (0xFF00 | START_OF_IMAGE)) return false;
    rest = rest.from(2);
    for (int segments = 0; segments < MAX_SEGMENTS && rest[0] == 0xFF; ++segments) {
      const int marker = rest[1], length = rest.pair(2);
      if (marker == 0xFF) {  // a fill byte
        rest = rest.from(1);
        continue;
      }
      if (length < 2 || 2 + length > rest.size) return false;
      if (!read_segment(marker, {rest.start + 4, length - 2})) return false;
      if (marker == START_OF_SCAN) return true;
      rest = rest.from(2 + length);
    }
    return false;
  }

  __device__ bool read_segment(int marker, Bytes body) {
    switch (marker) {
      case BASELINE_FRAME:
      case EXTENDED_FRAME:
        if (frame.start) return false;
        frame = body;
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

  __device__ int id(int c) const { return frame[6 + 3 * c]; }
  __device__ int sampling(int c) const { return frame[7 + 3 * c]; }
  __device__ Bytes quantization_of(int c) const { return quantization[frame[8 + 3 * c]]; }

  // 16 counts of codes by length, then the symbols. `table` is an index of Tables.
  __device__ Bytes huffman_of(int table) const {
    const int choice = scan[2 + 2 * (table % 3)];
    return table < 3 ? huffman[1][choice & 3] : huffman[0][choice >> 4];
  }

  __device__ bool is_supported(const Job& job) const {
    const int components = frame[5];
    if (frame[0] != 8 || frame.pair(1) != job.height || frame.pair(3) != job.width) return false;
    if (components != 1 && components != 3) return false;
    if (frame.size != 6 + 3 * components) return false;
    if (scan[0] != components || scan.size != 4 + 2 * components) return false;
    for (int c = 0; c < components; ++c) {
      if (scan[1 + 2 * c] != id(c) || scan[2 + 2 * c] & ~0x33 || frame[8 + 3 * c] > 3) return false;
      if (!quantization_of(c).size || !huffman_of(c).size || !huffman_of(3 + c).size) return false;
    }
    const int h = sampling(0) >> 4, v = sampling(0) & 15;
    if (h < 1 || h > 2 || v < 1 || v > 2) return false;
    if (components == 1) return true;
    if (adobe_rgb || (id(0) == 'R' && id(1) == 'G' && id(2) == 'B')) return false;
    if (id(0) == id(1) || id(0) == id(2) || id(1) == id(2)) return false;
    return sampling(1) == 0x11 && sampling(2) == 0x11;
  }

  __device__ void describe(const Picture& picture) const {
    Frame& out = picture.frame;
    const int components = frame[5];
    // A lone component's MCU is one block, whatever its sampling factors.
    const int factors = components == 1 ? 0x11 : sampling(0), h = factors >> 4, v = factors & 15;
    const int across = divide_up(picture.job.width, 8 * h), mcu_blocks = h * v + components - 1;
    const int mcus = across * divide_up(picture.job.height, 8 * v);
    const int interval_mcus = restart_mcus ? restart_mcus : mcus;
    out.components = components, out.h = h, out.v = v;
    out.mcu_blocks = mcu_blocks, out.mcus_across = across, out.blocks = mcus * mcu_blocks;
    out.interval_blocks = interval_mcus * mcu_blocks;
    out.intervals = divide_up(mcus, interval_mcus);
    out.scan_start = scan.start + scan.size - picture.file;
    out.complete = false;
  }
};

// Fills in `limit` and `offset`. False if the codes don't fit their lengths.
__device__ bool number_codes(Huffman& table, Bytes definition) {
  int code = 0, symbols = 0;
  for (int length = 1; length <= 16; ++length, code *= 2) {
    table.offset[length] = symbols - code;
    code += definition[length - 1], symbols += definition[length - 1];
    if (code >= 1 << length) return false;  // a code of all ones could pass for padding
    table.limit[length] = code << (16 - length);
  }
  return true;
}

// Fills in one of `symbols`. False if libjpeg would refuse it.
__device__ bool define_symbol(Huffman& table, Bytes definition, int index, bool dc) {
  int length = 1;
  while (length < 16 && index >= (table.limit[length] >> (16 - length)) + table.offset[length])
    ++length;
  const int byte = definition[16 + index], zeros = byte >> 4, value_bits = byte & 15;
  const bool ends_block = !dc && !value_bits && zeros != 15;
  const int advance = ends_block ? 64 : zeros + 1;
  table.symbols[index] = Symbol::of(length + value_bits, value_bits, advance).packed;
  return !dc || !zeros;
}

// The symbol at the start of `window`, if its code lies within the `known` bits.
__device__ Symbol if_known(Symbol symbol, int known) {
  return symbol.valid() && symbol.bits() - symbol.value_bits() <= known ? symbol : Symbol{};
}

__device__ Symbol pair_of(Symbol first, const Huffman& ac, int prefix) {
  if (!first.packed || !first.valid()) return {};
  if (first.advance() == 64 || first.bits() >= LOOKUP_BITS) return first;
  const int rest = prefix << first.bits() & ((1 << LOOKUP_BITS) - 1);
  const Symbol second = if_known({ac.lookup[rest]}, LOOKUP_BITS - first.bits());
  return Symbol::of(first.bits() + second.bits(), 0, first.advance() + second.advance());
}

// Grid: pictures.
KERNEL(HEADER_THREADS, 1) read_header(Batch batch) {
  __shared__ Header header;
  __shared__ Tables tables;
  const Picture picture(batch, blockIdx.x);
  bool bad = false;
  if (threadIdx.x == 0) {
    header = {};
    bad = !header.read({picture.file, int(picture.job.size)}) || !header.is_supported(picture.job);
    if (!bad) header.describe(picture);
    picture.status = UNSUPPORTED;
  }
  if (__syncthreads_or(bad)) return;

  const int components = header.frame[5];
  const auto used = [&](int table) { return table % 3 < components; };
  FOR_EACH(t, 6) if (used(t)) bad |= !number_codes(tables.huffman[t], header.huffman_of(t));
  if (__syncthreads_or(bad)) return;
  FOR_EACH(i, 6 * 256) {
    const int t = i / 256;
    if (used(t)) bad |= !define_symbol(tables.huffman[t], header.huffman_of(t), i % 256, t >= 3);
  }
  if (__syncthreads_or(bad)) return;

  constexpr int PREFIXES = 1 << LOOKUP_BITS;
  FOR_EACH(i, 6 * PREFIXES) {
    Huffman& table = tables.huffman[i / PREFIXES];
    const unsigned prefix = i % PREFIXES, window = prefix << (32 - LOOKUP_BITS);
    const bool is_short = used(i / PREFIXES) && int(window >> 16) < table.limit[LOOKUP_BITS];
    table.lookup[prefix] = is_short ? table.search<1>(window).packed : 0;
  }
  __syncthreads();
  FOR_EACH(i, 6 * PREFIXES) {
    const int t = i / PREFIXES, prefix = i % PREFIXES;
    const Symbol first{tables.huffman[t].lookup[prefix]};
    tables.pairs[t][prefix] = pair_of(first, tables.huffman[t % 3], prefix).packed;
  }
  __syncthreads();
  copy_together(picture.frame.tables, tables);
  FOR_EACH(i, components * 64)
    picture.frame.quantization[i / 64][i % 64] = header.quantization_of(i / 64)[i % 64];
  if (threadIdx.x == 0) picture.status = DECODED;
}
