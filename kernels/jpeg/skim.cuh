// Steps over the blocks of one piece of a scan, reading no values but the DC differences.
//
// Started from a wrong state it reads nonsense, which must do no harm. Every block moves it
// forward, and it reads at most one block past the scan's end, which SLACK_BYTES allows for.

static_assert(SLACK_BYTES >= 64 * 4 + 16);

// Hears of nothing, for a reader whose state may be wrong.
struct NoListener {
  __device__ void symbol(Symbol) {}
  __device__ void block(int, int, int, unsigned) {}
  __device__ bool is_last(int, int) { return false; }
};

// Reads the blocks from `entry` on that begin within piece `index`, and adds them to `count`.
template <typename Listener>
__device__ Piece skim(const Picture& picture, const Tables& tables, int index, State entry,
                      BlockCount count, Listener& listener) {
  const Frame& frame = picture.frame;
  const int end = min((index + 1) * PIECE_BITS, frame.scan_bits);
  if (int(entry / 8) >= end) return {entry, entry, count};
  const int mcu_blocks = frame.mcu_blocks, luma_blocks = frame.h * frame.v;
  const auto interval_at = [&](int position) {
    return first_where(frame.intervals - 1, [&](int i) { return picture.interval_ends[i] > position; });
  };

  BitReader reader(picture.scan, entry / 8);
  int interval = interval_at(reader.position), interval_end = picture.interval_ends[interval];
  int place = entry % 8, component = max(place - luma_blocks + 1, 0);
  int coefficient = 0, table = 3 + component;
  // One loop for symbols and blocks alike, so that no thread waits for another's block to end.
  while (true) {
    const unsigned window = reader.window();
    const Symbol pair = tables.pairs[table][window >> (32 - LOOKUP_BITS)];
    const Symbol symbol = tables.huffman[table].decode(window);
    listener.symbol(symbol);
    if (coefficient == 0) {
      const int difference = symbol.value(window);
      for (int c = 0; c < 3; ++c) count.dc[c] += c == component ? difference : 0;
      const unsigned dc = component == 0 ? count.dc[0] : component == 1 ? count.dc[1] : count.dc[2];
      listener.block(count.blocks, interval, reader.position + symbol.bits(), dc);
    }
    const Symbol step = PAIRS && pair.packed && coefficient + symbol.advance() < 64 ? pair : symbol;
    reader.skip(step.bits());
    coefficient += step.advance();
    table = component;
    if (coefficient < 64) continue;

    coefficient = 0;
    place = place + 1 == mcu_blocks ? 0 : place + 1;
    const int left = interval_end - reader.position;
    if (listener.is_last(count.blocks++, left)) break;
    // An interval is padded with ones to a whole byte. The next one begins in a known state.
    if (left < 8 && (left <= 0 || ~reader.window() >> (32 - left) == 0)) {
      reader = BitReader(picture.scan, interval_end);
      interval = interval_at(interval_end), interval_end = picture.interval_ends[interval];
      place = 0;
      count = {count.blocks, {}, true};
    }
    if (reader.position >= end) break;
    component = max(place - luma_blocks + 1, 0);
    table = 3 + component;
  }
  return {entry, State(reader.position) * 8 + place, count};
}
