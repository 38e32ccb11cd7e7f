// Deflate's bits and Huffman codes, as RFC 1951 defines them.

// Reads the stream from any bit. It loads up to three words beyond its position.
class BitReader {
  const unsigned* words;
  unsigned long long buffer;
  int next_word, count;

 public:
  __device__ BitReader(const unsigned char* stream, int position)
      : words((const unsigned*)stream),
        buffer(words[position / 32] >> position % 32),
        next_word(position / 32 + 1),
        count(32 - position % 32) {}

  __device__ int position() const { return 32 * next_word - count; }

  // Returns the next 32 bits. That many may be taken before the next call.
  __device__ unsigned peek() {
    if (count < 32) {
      buffer |= (unsigned long long)words[next_word++] << count;
      count += 32;
    }
    return buffer;
  }

  __device__ int take(int bits) {
    const int value = unsigned(buffer) & ((1u << bits) - 1);
    buffer >>= bits;
    count -= bits;
    return value;
  }
};

enum Kind { LITERAL, MATCH, END_OF_BLOCK, INVALID };

// What a code stands for. Its value is `base` plus the number in the extra bits that follow it.
struct Symbol {
  unsigned code_bits : 4, extra_bits : 4, kind : 8, base : 16;
};

__device__ inline Symbol symbol_of(Kind kind, unsigned base = 0, unsigned extra_bits = 0) {
  return {0, extra_bits, unsigned(kind), base};
}

__device__ inline Symbol literal_or_length(int number) {
  if (number < 256) return symbol_of(LITERAL, number);
  if (number == 256) return symbol_of(END_OF_BLOCK);
  if (number > 285) return symbol_of(INVALID);
  if (number == 285) return symbol_of(MATCH, 258);
  const int step = number - 257, extra_bits = max(step / 4 - 1, 0);
  return symbol_of(MATCH, 3 + (extra_bits ? (4 + step % 4) << extra_bits : step), extra_bits);
}

__device__ inline Symbol distance(int number) {
  if (number > 29) return symbol_of(INVALID);
  const int extra_bits = max(number / 2 - 1, 0);
  return symbol_of(MATCH, 1 + (extra_bits ? (2 + number % 2) << extra_bits : number), extra_bits);
}

constexpr int MAX_CODE_BITS = 15, MAX_SYMBOLS = 288;

// A canonical Huffman code. The codes of one length are consecutive numbers.
struct Code {
  Symbol lookup[1 << LOOKUP_BITS];  // by the next bits; `code_bits` is 0 for a longer code
  Symbol sorted[MAX_SYMBOLS];       // in the order of their codes
  // For each length: how many codes have it, the number after its last code, and the index in
  // `sorted` that this number would have.
  int counts[MAX_CODE_BITS + 1], ends[MAX_CODE_BITS + 1], end_indexes[MAX_CODE_BITS + 1];

  __device__ Symbol search(unsigned bits, int shortest, int longest) const {
    for (int length = shortest; length <= longest; ++length) {
      const int from_end = int(__brev(bits) >> (32 - length)) - ends[length];
      if (from_end < 0) return sorted[end_indexes[length] + from_end];
    }
    return symbol_of(INVALID);
  }

  __device__ Kind read(BitReader& reader, int& value) const {
    const unsigned bits = reader.peek();
    Symbol symbol = lookup[bits % (1 << LOOKUP_BITS)];
    if (!symbol.code_bits) symbol = search(bits, LOOKUP_BITS + 1, MAX_CODE_BITS);
    value = symbol.base + (reader.take(symbol.code_bits + symbol.extra_bits) >> symbol.code_bits);
    return Kind(symbol.kind);
  }

  // Whether every run of bits begins with a code.
  __device__ bool is_complete() const { return ends[MAX_CODE_BITS] == 1 << MAX_CODE_BITS; }

  // Whether it has no code, or only one, of one bit. A block's distances may be coded so.
  __device__ bool is_trivial() const {
    return counts[1] <= 1 && end_indexes[MAX_CODE_BITS] == counts[1];
  }

  // All threads must call it. `meaning` gives the Symbol for each number below `count`.
  template <typename Meaning>
  __device__ void build(const unsigned char* lengths, int count, Meaning meaning) {
    __syncthreads();
    FOR_EACH(length, MAX_CODE_BITS + 1) counts[length] = 0;
    __syncthreads();
    FOR_EACH(number, count) {
      const int length = lengths[number];
      if (!length) continue;
      atomicAdd(counts + length, 1);
      int index = 0;  // of the codes before this one. A length of 0 wraps round, so none counts.
      for (int other = 0; other < count; ++other)
        index += unsigned(lengths[other] - 1) < unsigned(length - (other >= number));
      Symbol symbol = meaning(number);
      symbol.code_bits = length;
      sorted[index] = symbol;
    }
    __syncthreads();
    FOR_EACH(length, MAX_CODE_BITS + 1) {
      int end = 0, end_index = 0;
      for (int shorter = 1; shorter <= length; ++shorter) {
        end = 2 * end + counts[shorter];
        end_index += counts[shorter];
      }
      ends[length] = end;
      end_indexes[length] = end_index;
    }
    __syncthreads();
    FOR_EACH(bits, 1 << LOOKUP_BITS) lookup[bits] = search(bits, 1, LOOKUP_BITS);
    __syncthreads();
  }
};

// The two codes of a deflate block.
struct Codes {
  Code literals, distances;  // `literals` has the lengths of matches too

  __device__ void build(const unsigned char* lengths, int literal_count, int distance_count) {
    literals.build(lengths, literal_count, [](int number) { return literal_or_length(number); });
    distances.build(lengths + literal_count, distance_count, [](int n) { return distance(n); });
  }
};
