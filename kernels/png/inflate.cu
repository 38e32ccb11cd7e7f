// Stage 2: reads the stream's Huffman codes. It puts each literal byte in its place in the rows,
// and leaves each match in its own place for the next stage.
//
// A thread block takes a picture, one deflate block after another. Codes have no visible borders,
// but a reader that starts at a wrong bit soon falls into step by chance. So a thread skims each
// piece of the block from a guess, and again from where its neighbour ended, until all agree.

constexpr int PIECES = INFLATE_THREADS;  // at once

// The symbols that begin within one stretch of PIECE_BITS.
struct Piece {
  int entry, exit;  // positions in the stream
  int bytes;        // that it inflates to
};

// Reads symbols from `position` on, until it passes `limit` or meets one that makes no bytes.
// Returns the last one's kind.
template <typename OnLiteral, typename OnMatch>
__device__ Kind read_symbols(const Picture& picture, const Codes& codes, int& position, int limit,
                             OnLiteral on_literal, OnMatch on_match) {
  BitReader reader(picture.stream, position);
  Kind kind = LITERAL;
  repeat_in_step([&] {
    if (reader.position() >= limit) return false;
    int value, distance;
    kind = codes.literals.read(reader, value);
    if (kind == MATCH) kind = codes.distances.read(reader, distance);
    if (kind == LITERAL) on_literal(value);
    if (kind == MATCH) on_match(Match{value, distance});
    return kind <= MATCH;
  });
  position = reader.position();
  return kind;
}

class Inflater {
  const Picture& picture;
  Codes& codes;
  Piece* pieces;
  const int stream_bits;
  int position = 0, done = 0;  // in the stream, and in the rows
  int rounds_left;

  __device__ int limit_of(int piece) const {
    return min(position + (piece + 1) * PIECE_BITS, stream_bits);
  }

  // Finds where each piece truly begins. Returns how many pieces the deflate block reaches into.
  // Each round gets at least one more piece right, since the first one's entry is known.
  __device__ int synchronize(int count) {
    __shared__ bool stale[PIECES], stops[PIECES];
    __shared__ int last;
    FOR_EACH(i, count) {
      pieces[i].entry = position + i * PIECE_BITS;
      stale[i] = true;
    }
    for (;; --rounds_left) {
      if (threadIdx.x == 0) last = count - 1;
      __syncthreads();
      FOR_EACH(i, count) {
        if (stale[i]) stops[i] = skim(pieces[i], limit_of(i)) > MATCH;
        if (stops[i]) atomicMin(&last, i);
      }
      __syncthreads();
      const int reached = last + 1;
      bool disagrees = false;
      FOR_EACH(i, count) {
        stale[i] = i > 0 && !stops[i - 1] && pieces[i].entry != pieces[i - 1].exit;
        if (stale[i]) pieces[i].entry = pieces[i - 1].exit;
        disagrees |= stale[i] && i < reached;
      }
      if (!__syncthreads_or(disagrees)) return reached;
    }
  }

  __device__ Kind skim(Piece& piece, int limit) const {
    int exit = piece.entry, bytes = 0;
    const Kind kind = read_symbols(
        picture, codes, exit, limit, [&](int) { ++bytes; }, [&](Match m) { bytes += m.length; });
    piece.exit = exit;
    piece.bytes = bytes;
    return kind;
  }

  __device__ Kind write(Piece piece, int limit, int place) const {
    if (piece.bytes > picture.size - place) return INVALID;
    bool too_far = false;
    const auto on_literal = [&](int value) { picture.rows[place++] = value; };
    const auto on_match = [&](Match match) {
      too_far |= match.distance > place;
      match.store(picture.rows + place);
      atomicOr(picture.marks + place / 32, 1u << place % 32);
      place += match.length;
    };
    const Kind kind = read_symbols(picture, codes, piece.entry, limit, on_literal, on_match);
    return too_far ? INVALID : kind;
  }

  // Returns the position after the deflate block's end, or DAMAGED.
  __device__ int read_coded_block() {
    while (position != DAMAGED && position < stream_bits && --rounds_left > 0) {
      const int count = synchronize(min(divide_up(stream_bits - position, PIECE_BITS), PIECES));
      const int exit = pieces[count - 1].exit;
      bool invalid = false, ended = false;
      const auto bytes_of = [&](int i) { return pieces[i].bytes; };
      done = running_sum(done, count, bytes_of, [&](int i, int place) {
        const Kind kind = write(pieces[i], limit_of(i), place);
        invalid |= kind == INVALID;
        ended |= kind == END_OF_BLOCK;
      });
      position = __syncthreads_or(invalid) ? DAMAGED : exit;
      if (__syncthreads_or(ended)) return position;
    }
    return DAMAGED;
  }

  __device__ int read_block(int type) {
    if (type == 0) return copy_stored_block(picture, position, done);
    if (type == 1) position = build_fixed_codes(codes, position);
    else position = type == 2 ? read_dynamic_codes(picture, codes, position) : DAMAGED;
    rounds_left -= ROUNDS_FOR_CODES;
    return read_coded_block();
  }

  __device__ bool read_zlib_header() {
    const int method = picture.stream[0], flags = picture.stream[1];
    const bool is_deflate = method % 16 == 8 && method / 16 <= 7, needs_dictionary = flags & 32;
    position = 16;
    return is_deflate && !needs_dictionary && (method << 8 | flags) % 31 == 0;
  }

  // Bounds the time that a picture can hold up its batch, which tiny blocks or codes that stay out
  // of step would make long. A photo takes about a tenth of this, and pure noise half.
  static constexpr int ROUNDS_FOR_CODES = 8;  // to build them takes about as long
  __device__ int max_rounds() const { return 1024 + stream_bits / 1024 + picture.size / 8192; }

 public:
  __device__ Inflater(const Picture& picture, Codes& codes, Piece* pieces)
      : picture(picture),
        codes(codes),
        pieces(pieces),
        stream_bits(8 * (picture.header.stream_bytes - CHECKSUM_BYTES)),
        rounds_left(max_rounds()) {}

  // Returns whether the whole stream was read, and filled the rows exactly.
  __device__ bool run() {
    if (!read_zlib_header()) return false;
    for (bool is_last = false; !is_last;) {
      if (position == DAMAGED || position >= stream_bits || --rounds_left <= 0) return false;
      const unsigned bits = BitReader(picture.stream, position).peek();
      is_last = bits & 1;
      position += 3;
      position = read_block(bits >> 1 & 3);
    }
    return 8 * divide_up(position, 8) == stream_bits && done == picture.size;
  }
};

KERNEL(INFLATE_THREADS, 1) inflate(const Job* jobs) {
  __shared__ Codes codes;
  __shared__ Piece pieces[PIECES];
  const Picture picture(jobs[blockIdx.y]);
  if (!Inflater(picture, codes, pieces).run()) picture.header.declined = true;
}
