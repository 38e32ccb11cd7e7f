// Stage 3: the loop filter, which smooths the edges between blocks (section 15).

struct Strength {
  bool is_simple;
  int edge_limit;      // a larger step across the edge is part of the picture, and stays
  int interior_limit;  // likewise for the steps on either side
  int busy_limit;      // above it, only the two samples at the edge change

  __device__ Strength(const Header& header, int level) : is_simple(header.has_simple_filter) {
    const int sharpness = header.sharpness;
    const int sharpened = min(level >> (sharpness > 4 ? 2 : 1), 9 - sharpness);
    interior_limit = max(sharpness ? sharpened : level, 1);
    edge_limit = 2 * level + interior_limit;
    busy_limit = level >= 40 ? 2 : level >= 15;
  }
};

__device__ inline int to_signed_byte(int value) { return clamp(value, -128, 127); }

// The edge lies between s[-1] and s[0]. An outer edge is one between two macroblocks.
__device__ __forceinline__ void filter_edge(int* s, const Strength& strength, bool is_outer) {
  const auto step = [&](int i) { return abs(s[i] - s[i + 1]); };
  const auto draw_together = [&](int distance, int before, int after) {
    s[-1 - distance] = to_sample(s[-1 - distance] + before);
    s[distance] = to_sample(s[distance] - after);
  };
  if (2 * step(-1) + abs(s[-2] - s[1]) / 2 > strength.edge_limit + 4 * is_outer) return;
  const int near = max(step(-2), step(0));
  const int far = max(max(step(-4), step(-3)), max(step(1), step(2)));
  if (!strength.is_simple && max(near, far) > strength.interior_limit) return;

  const bool is_narrow = strength.is_simple || near > strength.busy_limit;
  const int outer_taps = is_narrow || is_outer ? to_signed_byte(s[-2] - s[1]) : 0;
  const int gap = to_signed_byte(3 * (s[0] - s[-1]) + outer_taps);
  if (is_outer && !is_narrow) {
#pragma unroll
    for (int distance = 0; distance < 3; ++distance) {
      const int change = (9 * (3 - distance) * gap + 63) >> 7;
      draw_together(distance, change, change);
    }
    return;
  }
  const int change = to_signed_byte(gap + 4) >> 3;
  draw_together(0, to_signed_byte(gap + 3) >> 3, change);
  if (!is_narrow) draw_together(1, (change + 1) >> 1, (change + 1) >> 1);
}

// Filters the edges that one row or column of a macroblock crosses. Its samples lie `stride` apart.
__device__ void filter_line(Byte* first, int stride, int length, const Strength& strength,
                            bool has_outer_edge, bool has_inner_edges) {
  const int start = has_outer_edge ? -4 : 0, end = has_inner_edges ? length : 4;
  int samples[4 + 16] = {}, *s = samples + 4;
#pragma unroll
  for (int i = -4; i < 16; ++i)
    if (i >= start && i < end) s[i] = first[i * stride];
#pragma unroll
  for (int edge = 0; edge < 16; edge += 4)
    if (edge > start && edge < end) filter_edge(s + edge, strength, edge == 0);
#pragma unroll
  for (int i = -3; i < 14; ++i)
    if (i >= start && i < end) first[i * stride] = s[i];
}

// It also changes the last three lines of the row above. A warp calls it.
__device__ void filter_row(const Picture& picture, const Header& header, int y) {
  for (int x = 0; x < picture.columns; ++x) {
    const Macroblock macroblock = picture.macroblock(x, y);
    const int level = header.segments[macroblock.segment].filter_levels[macroblock.is_split];
    if (level == 0) continue;
    const Strength strength(header, level);
    const bool has_inner_edges = macroblock.is_split || macroblock.has_residue;
#pragma unroll 1
    for (int down = 0; down < 2; ++down) {  // along the rows, and then down the columns
      FOR_EACH_LANE(i, strength.is_simple ? 16 : LINES) {  // the simple filter leaves chroma alone
        const Line line(i);
        const Plane plane = picture.plane(line.plane);
        Byte* corner = &plane.at(x * line.length, y * line.length);
        const int along = down ? plane.stride : 1, across = down ? 1 : plane.stride;
        filter_line(corner + line.index * across, along, line.length, strength, (down ? y : x) > 0,
                    has_inner_edges);
      }
      __syncwarp();
    }
  }
}
