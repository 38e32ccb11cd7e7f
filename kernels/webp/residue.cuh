// Turns a block's coefficients into the residue that is added to its prediction (section 14).
//
// libwebp works in 16 bits or in 32, depending on the processor and the block. Both agree for any
// real picture. A file with larger coefficients is declined, so that libwebp has the last word.

constexpr int MAX_COEFFICIENT = 32767;
// Two passes multiply a block's sum of magnitudes by at most 1.71, which must fit in 16 bits.
constexpr int MAX_MAGNITUDE = 19000;

using Square = int[4][4];

__device__ __forceinline__ void dequantize(const Block block, Steps steps, Square& square) {
  constexpr int ZIGZAG[16] = {0, 1, 4, 8, 5, 2, 3, 6, 9, 12, 13, 10, 7, 11, 14, 15};
#pragma unroll
  for (int i = 0; i < 16; ++i)
    square[ZIGZAG[i] / 4][ZIGZAG[i] % 4] = block.levels[i] * (i ? steps.ac : steps.dc);
}

// One output of the inverse Walsh-Hadamard transform: the DC coefficient of a luma block.
// An input that is too large gives an output that is too large.
__device__ int luma_dc(const Block& dcs, Steps steps, BlockPlace place) {
  constexpr int SUBTRACTED = 0b1010'0110'1100'0000;  // four bits for each output of one pass
  const int rows = SUBTRACTED >> 4 * place.row, columns = SUBTRACTED >> 4 * place.column;
  Square square;
  dequantize(dcs, steps, square);
  int sum = 3, largest = 0;
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int term = square[i / 4][i % 4];
    sum += (rows >> i / 4 ^ columns >> i % 4) & 1 ? -term : term;
    largest = max(largest, abs(term));
  }
  return largest > MAX_COEFFICIENT ? largest : sum >> 3;
}

// One pass of the inverse DCT. The factors are the cosine and sine of pi / 8, times the root of 2.
__device__ __forceinline__ void inverse_dct(int& a, int& b, int& c, int& d) {
  const auto cosine = [](int value) { return value + (value * 20091 >> 16); };
  const auto sine = [](int value) { return value * 35468 >> 16; };
  const int sum = a + c, difference = a - c;
  const int outer = cosine(b) + sine(d), inner = sine(b) - cosine(d);
  a = sum + outer, b = difference + inner, c = difference - inner, d = sum - outer;
}

// Replaces coefficients with the residue. False if they are too large.
__device__ __forceinline__ bool transform(Square& square) {
  int magnitude = 0;
#pragma unroll
  for (int i = 0; i < 16; ++i) magnitude += abs(square[i / 4][i % 4]);
  if (magnitude > MAX_MAGNITUDE) return false;
#pragma unroll
  for (int x = 0; x < 4; ++x) inverse_dct(square[0][x], square[1][x], square[2][x], square[3][x]);
#pragma unroll
  for (auto& row : square) {
    inverse_dct(row[0], row[1], row[2], row[3]);
#pragma unroll
    for (int& value : row) value = (value + 4) >> 3;
  }
  return true;
}

struct Residue {
  Block blocks[BLOCKS];
  short samples[3][16][16];  // by plane, row and column
};

// Gives each block a lane. False if the coefficients are too large. A warp calls it.
__device__ bool read_residue(const Picture& picture, const Header& header, const Graph& graph,
                             int x, int y, Residue& residue) {
  const Macroblock macroblock = picture.macroblock(x, y);
  const Segment& segment = header.segments[macroblock.segment];
  FOR_EACH_LANE(block, BLOCKS) {
    residue.blocks[block] = {};
    if (macroblock.is_skipped || (macroblock.is_split && block == DC_BLOCK)) continue;
    const Entrance& entrance = graph.entrances[macroblock.is_split][block];
    read_block(picture, graph, entrance, picture.block_starts(x, y)[block], residue.blocks[block]);
  }
  __syncwarp();
  bool fits = true;
  FOR_EACH_LANE(block, BLOCKS) {
    if (block == DC_BLOCK) continue;
    const BlockPlace place(block);
    Square square;
    dequantize(residue.blocks[block], place.plane ? segment.chroma : segment.luma, square);
    if (place.plane == 0 && !macroblock.is_split) {
      square[0][0] = luma_dc(residue.blocks[DC_BLOCK], segment.luma_dcs, place);
      if (square[0][0]) picture.macroblock(x, y).has_residue = true;
    }
    fits &= transform(square);
    auto* rows = residue.samples[place.plane] + 4 * place.row;
#pragma unroll
    for (int i = 0; i < 16; ++i) rows[i / 4][4 * place.column + i % 4] = square[i / 4][i % 4];
  }
  __syncwarp();
  return fits;
}
