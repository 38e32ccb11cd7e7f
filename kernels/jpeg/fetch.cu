// Stage 0: copies the files from page-locked host memory.
//
// They lie scattered there, and to queue a copy for each would cost the host more than all its
// other work. A few thread blocks are enough to keep the bus busy.

// The picture that one of the batch's chunks, groups or tiles belongs to.
__device__ inline Picture picture_by(const Batch& batch, long long Job::*first, int index) {
  const auto is_later = [&](int i) { return batch.jobs[i].*first > index; };
  return Picture(batch, first_where(batch.picture_count, is_later) - 1);
}

// Grid: fetchers, which take the batch's chunks in turn.
KERNEL(FETCH_THREADS, 1) fetch(Batch batch) {
  constexpr int CHUNK_VECTORS = CHUNK_BYTES / sizeof(uint4);
  for (int chunk = blockIdx.x; chunk < batch.chunk_count; chunk += gridDim.x) {
    const Picture picture = picture_by(batch, &Job::first_chunk, chunk);
    const int first = (chunk - picture.job.first_chunk) * CHUNK_VECTORS;
    const int count = min(divide_up(picture.job.size, sizeof(uint4)) - first, CHUNK_VECTORS);
    FOR_EACH(i, count) ((uint4*)picture.file)[first + i] = picture.job.source[first + i];
  }
}
