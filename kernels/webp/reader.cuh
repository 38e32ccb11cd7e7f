// Reads a partition of the frame, which is a series of arithmetic-coded decisions (section 7).

// A probability of a zero, in 256ths, for which a decision reads nothing and changes nothing.
constexpr unsigned CERTAIN = 256;

// A decision looks at 8 bits of the 32 in hand, and uses up at most 7.
constexpr int DECISIONS_PER_FILL = 4;

class Reader {
 public:
  __device__ Reader(const Picture& picture, Bookmark start)
      : words((const unsigned*)picture.frame), last_word(picture.size / 4), now(start) {
    load_words();
  }

  __device__ static Bookmark start_at(const Picture& picture, int byte) {
    const Reader reader(picture, {0, 0, 8 * byte});
    return {reader.bits_ahead(), 127 << 16, 8 * byte + 32};
  }

  __device__ Bookmark bookmark() {
    fill();
    return now;
  }

  // Replaces the bits that have been used.
  __device__ void fill() {
    now.value |= __funnelshift_l(bits_ahead(), 0, used);
    now.position += used;
    used = 0;
    load_words();
  }

  // The caller must `fill` in time. Each decision waits for the last, so this chain is kept short.
  __device__ bool decide(unsigned probability) {
    // The RFC's split is 1 + (range - 1) * probability / 256. Here it lies in the top byte.
    const unsigned product = (now.range + (127 << 16)) * probability + (256 << 16);
    const unsigned split = product & 0xFF000000, range = (now.range << 8) + (128u << 24);
    const bool one = now.value >= split;
    // A conversion to float finds the highest bit sooner than a count of leading zeros does.
    const unsigned normalized = __float_as_uint(float(one ? range - split : split));
    const int shift = 127 + 31 - (normalized >> 23);
    now.range = normalized & 0x7F0000;
    now.value = min(now.value, now.value - split) << shift;  // after a zero, the difference wraps
    used += shift;
    return one;
  }

  __device__ bool flag(unsigned probability = 128) {
    fill();
    return decide(probability);
  }

  __device__ int number(int bits) {
    int sum = 0;
#pragma unroll 1
    while (bits--) sum = 2 * sum + flag();
    return sum;
  }

  // A flag says whether the number is there, and its sign follows it.
  __device__ int optional_signed(int bits) {
    if (!flag()) return 0;
    const int magnitude = number(bits);
    return flag() ? -magnitude : magnitude;
  }

 private:
  // They are not needed until the next `fill`, so no decision waits for memory. They can lie a few
  // bytes past the frame, but a file whose decisions reach that far is declined.
  __device__ void load_words() {
    const unsigned* word = words + min(unsigned(now.position) / 32, last_word);
    first = __ldg(word), second = __ldg(word + 1);
  }

  __device__ unsigned bits_ahead() const {
    const auto big_endian = [](unsigned word) { return __byte_perm(word, 0, 0x0123); };
    return __funnelshift_l(big_endian(second), big_endian(first), now.position);
  }

  const unsigned* words;
  unsigned last_word;
  Bookmark now;
  int used = 0;  // bits shifted out of the value since `fill`
  unsigned first, second;
};

struct Partition {
  Bookmark next;
  int end;  // a byte of the frame

  // False unless the bytes from `start` to `end` lie in the frame, and begin as a code can.
  __device__ bool open(const Picture& picture, int start, int end) {
    if (start >= end || end > picture.size) return false;
    *this = {Reader::start_at(picture, start), end};
    return next.value >> 24 < 255;
  }

  // Notes how far the reader has come. False if the next decision would need bits past the end.
  __device__ bool advance_to(Reader& reader) {
    next = reader.bookmark();
    return next.position - 24 <= 8 * end;
  }
};
