// Stage 0: reads how each macroblock is predicted (sections 11 and 19.3).

__device__ int read_segment(Reader& reader, const Byte* p) {
  return reader.flag(p[0]) ? 2 + reader.decide(p[2]) : reader.decide(p[1]);
}

__device__ Mode read_whole_luma_mode(Reader& reader) {
  if (reader.flag(156)) return reader.decide(128) ? TRUE_MOTION : HORIZONTAL;
  return reader.decide(163) ? VERTICAL : AVERAGE;
}

__device__ Mode read_chroma_mode(Reader& reader) {
  if (!reader.flag(142)) return AVERAGE;
  if (!reader.decide(114)) return VERTICAL;
  return reader.decide(183) ? TRUE_MOTION : HORIZONTAL;
}

__device__ Mode read_block_mode(Reader& reader, Mode above, Mode left) {
  const Byte* p = MODE_PROBABILITIES + (above * 10 + left) * MODE_BRANCHES;
  if (!reader.flag(p[0])) return AVERAGE;
  if (!reader.decide(p[1])) return TRUE_MOTION;
  if (!reader.decide(p[2])) return VERTICAL;
  if (!reader.decide(p[3])) {
    if (!reader.flag(p[4])) return HORIZONTAL;
    return reader.decide(p[5]) ? VERTICAL_RIGHT : RIGHT_DOWN;
  }
  if (!reader.flag(p[6])) return LEFT_DOWN;
  if (!reader.decide(p[7])) return VERTICAL_LEFT;
  return reader.decide(p[8]) ? HORIZONTAL_UP : HORIZONTAL_DOWN;
}

__device__ Macroblock read_macroblock(Reader& reader, const Header& header, const Macroblock& above,
                                      const Macroblock& left) {
  Macroblock here = {};
  if (header.has_segment_map) here.segment = read_segment(reader, header.segment_probabilities);
  here.is_skipped = header.has_skip_flags && reader.flag(header.skip_probability);
  here.is_split = !reader.flag(145);
  if (here.is_split) {
#pragma unroll 1
    for (int block = 0; block < 16; ++block) {
      const Mode over = block < 4 ? above.luma_mode(block + 12) : here.luma_mode(block - 4);
      const Mode beside = block % 4 ? here.luma_mode(block - 1) : left.luma_mode(block + 3);
      here.luma_modes |= (unsigned long long)read_block_mode(reader, over, beside) << 4 * block;
    }
  } else {
    here.luma_modes = read_whole_luma_mode(reader) * 0x1111111111111111ull;
  }
  here.chroma_mode = read_chroma_mode(reader);
  return here;
}

// False if the partition ends early. One thread calls it.
__device__ bool read_modes(const Picture& picture, Header& header, int y) {
  Reader reader(picture, header.modes.next);
  Macroblock left = {};  // all that lies outside the picture counts as AVERAGE
  for (int x = 0; x < picture.columns; ++x) {
    Macroblock above = {};
    if (y > 0) above.luma_modes = picture.macroblock(x, y - 1).luma_modes;
    picture.macroblock(x, y) = left = read_macroblock(reader, header, above, left);
  }
  return header.modes.advance_to(reader);
}
