// Stage 2: writes each block's note for each scan, and checks that the scans are whole.
//
// A thread block of one warp, a "reader", takes a picture's next scan until none is left. A scan
// that refines others is read a little behind them. A reader thus waits only for scans that were
// taken before its own, by readers that are running, however few the card can hold at once.

constexpr int LEAD_BLOCKS = 4 * STRIP_BLOCKS;  // between two reports of a reader's progress

union Workspace {
  Huffman dc[3];
  struct {
    Huffman table;
    Lookahead lookahead;
    Strip strip;
  } ac;
};

// In an AC scan, a symbol that ends a block can end a run of blocks. Its value is their number.
__device__ Symbol for_ac_scan(Symbol symbol, int byte, const Scan& scan) {
  if (symbol.advance() == END_OF_BLOCK)
    return Symbol::of(symbol.bits() + byte / 16, byte / 16, END_OF_BLOCK);
  const int max_value_bits = scan.refines ? 1 : MAX_LOW_BIT + 1 - scan.low;  // to fit a short
  return symbol.value_bits() <= max_value_bits ? symbol : Symbol::no_such_code();
}

// False if libjpeg would refuse the table.
__device__ bool build(Huffman& table, Bytes definition, const Scan& scan) {
  const bool dc = scan.first == 0;
  if (__syncthreads_or(threadIdx.x == 0 && !number_codes(table, definition))) return false;
  bool bad = false;
  FOR_EACH(i, 256) {
    bad |= !define_symbol(table, definition, i, dc);
    if (!dc) table.symbols[i] = for_ac_scan({table.symbols[i]}, definition[16 + i], scan).packed;
  }
  if (__syncthreads_or(bad)) return false;
  FOR_EACH(prefix, 1 << LOOKUP_BITS) define_prefix(table, prefix);
  __syncthreads();
  return true;
}

__device__ bool read_dc_interval(const Picture& picture, const Scan& scan, const Huffman* tables,
                                 int interval) {
  const int* bounds = picture.bounds + scan.first_bound + interval;
  const int first = interval * scan.interval_mcus, end = bounds[1];
  int* note = picture.notes + scan.first_note + first * scan.mcu_blocks;
  BitReader reader(picture.scan, bounds[0]);
  unsigned values[3] = {};
  bool valid = true;
  for (int mcus = min(scan.interval_mcus, scan.mcus - first); mcus > 0; --mcus) {
#pragma unroll
    for (int c = 0; c < 3; ++c) {
#pragma unroll 1
      for (int block = 0; block < scan.shares[c]; ++block) {
        const unsigned window = reader.window();
        const Symbol symbol = tables[c].decode(window);
        reader.skip(symbol.bits());
        valid &= symbol.valid();
        values[c] += symbol.value(window);
        *note++ = values[c] << scan.low;
      }
    }
    if (reader.position > end) return false;
  }
  return valid && fills_interval(reader.position, end);
}

__device__ Status read_dc(const Picture& picture, const Scan& scan, Huffman* tables) {
#pragma unroll
  for (int c = 0; c < 3; ++c)
    if (scan.shares[c] && !build(tables[c], scan.definitions[c], scan)) return UNSUPPORTED;
  bool whole = true;
  FOR_EACH(interval, scan.intervals) whole &= read_dc_interval(picture, scan, tables, interval);
  return whole ? DECODED : DAMAGED;
}

// Each block has one bit.
__device__ Status refine_dc(const Picture& picture, const Scan& scan) {
  const int blocks = scan.mcus * scan.mcu_blocks, each = scan.interval_mcus * scan.mcu_blocks;
  const int* bounds = picture.bounds + scan.first_bound;
  bool damaged = false;
  FOR_EACH(i, scan.intervals)
    damaged |= !fills_interval(bounds[i] + min(each, blocks - i * each), bounds[i + 1]);
  if (__syncthreads_or(damaged)) return DAMAGED;
  FOR_EACH(block, blocks) {
    const BitReader reader(picture.scan, bounds[block / each] + block % each);
    picture.notes[scan.first_note + block] = reader.window() >> 31 << scan.low;
  }
  return DECODED;
}

// Waits until the scans that scan `index` refines have got through `blocks` blocks.
__device__ bool wait_for_earlier(const Frame& frame, const Scan& scan, int index, int blocks) {
  bool late = false;
  FOR_EACH(i, index) {
    const Scan& earlier = frame.scans[i];
    if (earlier.component == scan.component && earlier.band() & scan.band())
      late |= !wait_for(earlier.blocks_done, blocks);
  }
  return !__syncthreads_or(late);
}

__device__ Status read_ac(const Picture& picture, const Scan& scan, int index, Workspace& space) {
  Frame& frame = picture.frame;
  Strip& strip = space.ac.strip;
  const Bytes definition = frame.scans[index].definitions[scan.component];
  if (!build(space.ac.table, definition, scan)) return UNSUPPORTED;
  copy_together(frame.tables[index], space.ac.table);
  space.ac.lookahead.mark_margin();

  Mask* masks = picture.masks + scan.component * picture.room();
  const int* bound = picture.bounds + scan.first_bound;
  const int end = bound[scan.intervals], base = bound[0] - LOOKAHEAD_BITS;
  Skimmer skimmer{picture.scan, space.ac.table, space.ac.lookahead, strip, end, base};
  int next_restart = min(scan.interval_mcus, scan.mcus);
  for (int first = 0; first < scan.mcus; first += STRIP_BLOCKS) {
    const int count = min(STRIP_BLOCKS, scan.mcus - first);
    if (first % LEAD_BLOCKS == 0) {
      if (scan.low > 0) publish(frame.scans[index].blocks_done, first);
      if (scan.refines && !wait_for_earlier(frame, scan, index, first + LEAD_BLOCKS))
        return UNSYNCHRONIZED;
    }
    FOR_EACH(i, count)
      strip.describe(i, scan.refines ? *(volatile Mask*)&masks[first + i] : 0, scan);
    __syncthreads();
    for (int i = 0; i < count;) {
      const int stop = min(count, next_restart - first);
      if (!skimmer.skim(i, stop)) return DAMAGED;
      i = stop;
      if (first + i < next_restart) break;
      if (!skimmer.restart_at(*++bound)) return DAMAGED;
      next_restart = min(next_restart + scan.interval_mcus, scan.mcus);
    }
    __syncthreads();
    FOR_EACH(i, count) {
      picture.notes[scan.first_note + first + i] = strip.notes[i];
      if (scan.low > 0) atomicOr(&masks[first + i], strip.new_coefficients(i, scan));
    }
  }
  return DECODED;
}

// Grid: readers, READERS for each picture.
KERNEL(READER_THREADS, 16) locate(Batch batch) {
  __shared__ Workspace workspace;
  __shared__ int next;
  Workspace& space = *kept_in_register(&workspace);
  const Picture picture(batch, blockIdx.x / READERS);
  Frame& frame = picture.frame;
  while (!picture.declined()) {
    if (threadIdx.x == 0) next = atomicAdd(&frame.scans_taken, 1);
    __syncthreads();
    const int index = next;
    if (index >= frame.scan_count) return;
    const Scan scan = frame.scans[index];
    const Status status = scan.first > 0 ? read_ac(picture, scan, index, space)
                          : scan.refines ? refine_dc(picture, scan)
                                         : read_dc(picture, scan, space.dc);
    if (status != DECODED) picture.status = status;
    publish(frame.scans[index].blocks_done, scan.mcus + LEAD_BLOCKS);  // after a failure too
  }
}
