// Stage 3: finds the state in which each piece of a scan begins.
//
// Huffman codes have no visible borders, but they are self-synchronizing: a reader that starts at a
// wrong bit soon falls into step (Weissenberger and Schmidt, arXiv 2111.09219). So a thread skims
// each piece from a guess. Then, round by round, each whose entry is not its neighbour's exit skims
// again from there. The first piece's entry is known, so when nothing changes, all are right.
//
// A thread block synchronizes a group of pieces. `guess` does so for each group by itself, and
// `join` once more from the exit of the group before. That is enough for most photos. A flat area
// repeats a few bits, in which a reader can stay out of step, so that the right state advances by
// only one piece a round. `mend` carries it through the groups in order.

constexpr int MAX_MENDING_ROUNDS = 2048;  // bounds the time that a picture can hold up its batch

__device__ inline int piece_count(const Picture& picture, int group) {
  return min(divide_up(picture.frame.scan_bits, PIECE_BITS) - group * GROUP_PIECES, GROUP_PIECES);
}

__device__ inline bool is_joined(const Picture& picture, int group) {
  const Piece* first = picture.pieces + group * GROUP_PIECES;
  return group == 0 || first->entry == first[-1].exit;
}

// Returns the number of rounds. Each gets a piece right, so they are at most GROUP_PIECES.
__device__ int synchronize(const Picture& picture, int group, bool from_guesses) {
  __shared__ Tables tables;
  __shared__ State entries[GROUP_PIECES], exits[GROUP_PIECES + 1];  // exits[i] leads into piece i
  __shared__ bool stale[GROUP_PIECES];
  const int first = group * GROUP_PIECES, count = piece_count(picture, group);
  Piece* pieces = picture.pieces + first;
  copy_together(tables, picture.frame.tables);
  FOR_EACH(i, count) {
    entries[i] = from_guesses ? ~0u : pieces[i].entry;
    exits[i] = from_guesses ? State(first + i) * PIECE_BITS * 8 : pieces[i - 1].exit;
  }

  int rounds = 0;
  for (NoListener nobody;; ++rounds) {
    __syncthreads();
    bool any_stale = false;
    FOR_EACH(i, count) {
      any_stale |= stale[i] = entries[i] != exits[i];
      entries[i] = exits[i];
    }
    if (!__syncthreads_or(any_stale)) break;
    FOR_EACH(i, count) {
      if (!stale[i]) continue;
      const Piece piece = skim(picture, tables, first + i, entries[i], {}, nobody);
      pieces[i] = piece;
      exits[i + 1] = piece.exit;
    }
  }
  const auto total = sum<BlockCount>(count, [&](int i) { return pieces[i].count; });
  if (threadIdx.x == 0) picture.groups[group] = total;
  return rounds;
}

// Grid: groups.
KERNEL(GROUP_PIECES, 1) guess(Batch batch) {
  const Picture picture = picture_by(batch, &Job::first_group, blockIdx.x);
  const int group = blockIdx.x - picture.job.first_group;
  if (!picture.declined() && piece_count(picture, group) > 0) synchronize(picture, group, true);
}

// Grid: groups. The exit of the group before may change meanwhile, which `mend` then notices.
KERNEL(GROUP_PIECES, 1) join(Batch batch) {
  const Picture picture = picture_by(batch, &Job::first_group, blockIdx.x);
  const int group = blockIdx.x - picture.job.first_group;
  if (picture.declined() || piece_count(picture, group) <= 0) return;
  if (__syncthreads_or(!is_joined(picture, group))) synchronize(picture, group, false);
}

// Grid: pictures.
KERNEL(GROUP_PIECES, 1) mend(Batch batch) {
  const Picture picture(batch, blockIdx.x);
  if (picture.declined()) return;
  const int groups = divide_up(picture.frame.scan_bits, GROUP_PIECES * PIECE_BITS);
  bool broken = false;
  FOR_EACH(group, groups) broken |= !is_joined(picture, group);
  if (!__syncthreads_or(broken)) return;

  for (int group = 1, rounds = 0; group < groups; ++group) {
    if (!__syncthreads_or(!is_joined(picture, group))) continue;
    if (rounds >= MAX_MENDING_ROUNDS) {
      picture.status = UNSYNCHRONIZED;
      return;
    }
    rounds += synchronize(picture, group, false);
  }
}
