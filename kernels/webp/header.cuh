// Reads the frame's header (sections 9 and 19.2). The front end has checked its first ten bytes.

constexpr int TAG_BYTES = 10, SEGMENTS = 4, MAX_PARTITIONS = 8;

struct Steps {
  short dc, ac;
};

// Each macroblock belongs to one of four segments, which differ in these settings.
struct Segment {
  Steps luma, luma_dcs, chroma;
  Byte filter_levels[2];  // for whole macroblocks, and for split ones
};

struct Header {
  Byte token_probabilities[TOKEN_PROBABILITIES];
  Segment segments[SEGMENTS];
  Partition modes;                       // the first partition, which also holds this header
  Partition partitions[MAX_PARTITIONS];  // of tokens; the rows of macroblocks take them in turn
  int partition_count;
  bool has_segment_map, has_skip_flags, has_simple_filter;
  Byte segment_probabilities[3], skip_probability, sharpness;
};

// How the segments' values of one setting follow from the frame's.
struct Overrides {
  bool replace;
  int values[SEGMENTS];

  __device__ int apply(int segment, int base) const { return values[segment] + !replace * base; }
};

__device__ void read_segments(Reader& reader, Header& header, Overrides& quantizers,
                              Overrides& filter_levels) {
  header.has_segment_map = false;
  if (!reader.flag()) return;
  header.has_segment_map = reader.flag();
  const bool has_values = reader.flag();
  // With no values, libwebp gives every segment zeros.
  quantizers.replace = filter_levels.replace = !has_values || reader.flag();
  if (has_values) {
    for (int& value : quantizers.values) value = reader.optional_signed(7);
    for (int& value : filter_levels.values) value = reader.optional_signed(6);
  }
  if (header.has_segment_map)
    for (Byte& each : header.segment_probabilities) each = reader.flag() ? reader.number(8) : 255;
}

__device__ void read_filter(Reader& reader, Header& header, const Overrides& overrides) {
  header.has_simple_filter = reader.flag();
  const int frame_level = reader.number(6);
  header.sharpness = reader.number(3);
  int for_all = 0, for_split = 0;
  const bool is_adjusted = reader.flag();
  if (is_adjusted && reader.flag()) {
    for (int i = 0; i < 8; ++i) {  // the other six are for video
      const int adjustment = reader.optional_signed(6);
      if (i == 0) for_all = adjustment;
      if (i == 4) for_split = adjustment;
    }
  }
  for (int s = 0; s < SEGMENTS; ++s) {
    for (int is_split = 0; is_split < 2; ++is_split) {
      const int level = overrides.apply(s, frame_level) + for_all + is_split * for_split;
      header.segments[s].filter_levels[is_split] = frame_level ? clamp(level, 0, 63) : 0;
    }
  }
}

__device__ inline int three_bytes(const Byte* at) { return at[0] | at[1] << 8 | at[2] << 16; }

// A list of sizes lies at `sizes`, for all partitions but the last, which takes what is left.
__device__ bool open_token_partitions(const Picture& picture, int sizes, Header& header) {
  const int last = header.partition_count - 1;
  int start = sizes + 3 * last;
  if (start > picture.size) return false;
  for (int i = 0; i <= last; ++i) {
    const int end = i < last ? start + three_bytes(picture.frame + sizes + 3 * i) : picture.size;
    if (!header.partitions[i].open(picture, start, end)) return false;
    start = end;
  }
  return true;
}

__device__ void read_quantizers(Reader& reader, Header& header, const Overrides& overrides) {
  const int frame_index = reader.number(7);
  int offsets[5];
  for (int& offset : offsets) offset = reader.optional_signed(4);
  for (int s = 0; s < SEGMENTS; ++s) {
    const int index = overrides.apply(s, frame_index);
    const auto dc = [&](int offset) { return DC_STEPS[clamp(index + offset, 0, 127)]; };
    const auto ac = [&](int offset) { return AC_STEPS[clamp(index + offset, 0, 127)]; };
    Segment& segment = header.segments[s];
    segment.luma = {dc(offsets[0]), ac(0)};
    segment.luma_dcs = {short(2 * dc(offsets[1])), short(max(ac(offsets[2]) * 155 / 100, 8))};
    segment.chroma = {short(min(int(dc(offsets[3])), 132)), ac(offsets[4])};
  }
}

__device__ void read_token_probabilities(Reader& reader, Header& header) {
#pragma unroll 1
  for (int i = 0; i < TOKEN_PROBABILITIES; ++i) {
    const bool is_replaced = reader.flag(UPDATE_PROBABILITIES[i]);
    header.token_probabilities[i] = is_replaced ? reader.number(8) : DEFAULT_PROBABILITIES[i];
  }
}

// False if the frame is damaged. One thread calls it.
__device__ bool read_header(const Picture& picture, Header& header) {
  const int modes_end = TAG_BYTES + (three_bytes(picture.frame) >> 5);
  if (!header.modes.open(picture, TAG_BYTES, modes_end)) return false;
  Reader reader(picture, header.modes.next);
  reader.number(2);  // the colour space, and whether samples need clamping; libwebp ignores both
  Overrides quantizers = {}, filter_levels = {};
  read_segments(reader, header, quantizers, filter_levels);
  read_filter(reader, header, filter_levels);
  header.partition_count = 1 << reader.number(2);
  read_quantizers(reader, header, quantizers);
  reader.flag();  // whether a video's next frame keeps the probabilities
  read_token_probabilities(reader, header);
  header.has_skip_flags = reader.flag();
  header.skip_probability = header.has_skip_flags ? reader.number(8) : 0;
  return header.modes.advance_to(reader) && open_token_partitions(picture, modes_end, header);
}
