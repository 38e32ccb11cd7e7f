// Stage 1: finds where each block's tokens begin. They are nine tenths of a photo's file, and the
// other stages wait for this one, so it leaves their values to the next.

// True if any block had tokens, the block of DCs aside.
__device__ bool skim_blocks(Reader& reader, const Graph& graph, bool is_split, unsigned& flags,
                            BlockStart* starts) {
  unsigned raised = 0;
  const Entrance* entrances = graph.entrances[is_split];
  Entrance next = entrances[is_split];
#pragma unroll 1
  for (int block = is_split; block < BLOCKS; ++block) {  // a split one has no block of DCs
    const Entrance entrance = next;
    next = entrances[block + 1];
    const unsigned neighbours = flags & entrance.flags;
    const int context = bool(neighbours & COLUMN_FLAGS) + bool(neighbours & ROW_FLAGS);
    Walk walk(graph, entrance, context);
    starts[block] = {reader.bookmark(), context};
    for (;; reader.fill()) {  // a few steps too many cost less than a test after each
#pragma unroll
      for (int i = 0; i < DECISIONS_PER_FILL; ++i) walk.step(reader);
      if (walk.has_ended()) break;
    }
    const bool has_tokens = walk.node() != entrance.offset / 4 + END;
    flags = has_tokens ? flags | entrance.flags : flags & ~entrance.flags;
    raised |= flags & entrance.flags;
  }
  return raised & ~DC_FLAGS;
}

// False if the partition ends early. One thread calls it.
__device__ bool skim_row(const Picture& picture, Header& header, const Graph& graph, int y) {
  Partition& partition = header.partitions[y % header.partition_count];
  Reader reader(picture, partition.next);
  unsigned flags = 0;
  for (int x = 0; x < picture.columns; ++x) {
    Macroblock& here = picture.macroblock(x, y);
    flags = (flags & ROW_FLAGS) | (y > 0 ? picture.macroblock(x, y - 1).column_flags : 0);
    BlockStart* starts = picture.block_starts(x, y);
    if (here.is_skipped) flags &= here.is_split ? DC_FLAGS : 0;  // it clears only its own blocks'
    else here.has_residue = skim_blocks(reader, graph, here.is_split, flags, starts);
    here.column_flags = flags & COLUMN_FLAGS;
    if (!partition.advance_to(reader)) return false;
  }
  return true;
}
