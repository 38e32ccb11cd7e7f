// Reads what a deflate block begins with. All threads must call these functions, and each returns
// the position of the bit after what it has read, or DAMAGED.
//
// They accept only what zlib and libdeflate both accept, since the CPU may use either.

constexpr int DAMAGED = -1;

// Copies a block that is not compressed, and adds its bytes to `done`.
__device__ int copy_stored_block(const Picture& picture, int position, int& done) {
  const int start = divide_up(position, 8) + 4;
  BitReader reader(picture.stream, 8 * (start - 4));
  const unsigned sizes = reader.peek();
  const int size = sizes & 0xFFFF;
  if (size != ~sizes >> 16 || size > picture.size - done) return DAMAGED;
  if (start + size > picture.header.stream_bytes) return DAMAGED;
  FOR_EACH(i, size) picture.rows[done + i] = picture.stream[start + i];
  done += size;
  return 8 * (start + size);
}

__device__ int build_fixed_codes(Codes& codes, int position) {
  constexpr int DISTANCES = 32;
  __shared__ unsigned char lengths[MAX_SYMBOLS + DISTANCES];
  FOR_EACH(i, MAX_SYMBOLS + DISTANCES)
    lengths[i] = i < 144 ? 8 : i < 256 ? 9 : i < 280 ? 7 : i < MAX_SYMBOLS ? 8 : 5;
  codes.build(lengths, MAX_SYMBOLS, DISTANCES);
  return position;
}

// The lengths of a block's codes are Huffman-coded too. The numbers from 16 on stand for runs: of
// the previous length, or of zeros.
constexpr int LENGTH_SYMBOLS = 19;
constexpr Kind REPEAT = MATCH, ZEROS = END_OF_BLOCK;

__device__ inline Symbol length_or_run(int number) {
  if (number < 16) return symbol_of(LITERAL, number);
  if (number == 16) return symbol_of(REPEAT, 3, 2);
  return number == 17 ? symbol_of(ZEROS, 3, 3) : symbol_of(ZEROS, 11, 7);
}

// Only one thread calls this.
__device__ int read_lengths(BitReader reader, const Code& code, unsigned char* lengths, int count) {
  for (int done = 0, length = 0, value; done < count;) {
    const Kind kind = code.read(reader, value);
    const int run = kind == LITERAL ? 1 : value;
    if (run > count - done || (kind == REPEAT && done == 0)) return DAMAGED;
    length = kind == LITERAL ? value : kind == REPEAT ? length : 0;
    for (const int end = done + run; done < end;) lengths[done++] = length;
  }
  return reader.position();
}

__device__ int read_dynamic_codes(const Picture& picture, Codes& codes, int position) {
  constexpr int MAX_LITERALS = 286, MAX_DISTANCES = 30;
  static constexpr unsigned char ORDER[] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                            11, 4,  12, 3, 13, 2, 14, 1, 15};
  __shared__ unsigned char lengths[MAX_LITERALS + MAX_DISTANCES];
  __shared__ int end;
  BitReader reader(picture.stream, position);
  reader.peek();
  const int literals = 257 + reader.take(5), distances = 1 + reader.take(5);
  const int stated = 4 + reader.take(4);
  if (literals > MAX_LITERALS || distances > MAX_DISTANCES) return DAMAGED;

  position = reader.position();
  FOR_EACH(i, LENGTH_SYMBOLS)
    lengths[ORDER[i]] = i < stated ? BitReader(picture.stream, position + 3 * i).peek() & 7 : 0;
  Code& code = codes.distances;  // which is not needed yet
  code.build(lengths, LENGTH_SYMBOLS, [](int number) { return length_or_run(number); });
  if (!code.is_complete()) return DAMAGED;

  position += 3 * stated;
  if (threadIdx.x == 0)
    end = read_lengths({picture.stream, position}, code, lengths, literals + distances);
  __syncthreads();
  if (end == DAMAGED) return DAMAGED;
  codes.build(lengths, literals, distances);
  const bool has_distances = codes.distances.is_complete() || codes.distances.is_trivial();
  return codes.literals.is_complete() && has_distances ? end : DAMAGED;
}
