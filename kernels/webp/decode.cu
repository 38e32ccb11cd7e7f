// Decodes lossy WebP, which is one key frame of VP8. Comments cite the sections of RFC 6386.
//
// An arithmetic code can't be cut into pieces, so one thread must read all of a file's tokens.
// The rest of the work hides behind that: each stage has a warp, and runs one row of macroblocks
// behind the stage before it.

enum Stage { MODES, SKIM, PREDICT, FILTER, PAINT, STAGES };
static_assert(THREADS == 32 * STAGES);

// False, in one lane at least, if the file is to be declined. A warp calls it.
__device__ bool run_stage(int stage, int row, const Picture& picture, Header& header,
                          const Graph& graph, Workspace& work) {
  if (row < 0 || row >= picture.rows + (stage == PAINT)) return true;
  const bool is_first_lane = threadIdx.x % 32 == 0;
  switch (stage) {
    case MODES: return !is_first_lane || read_modes(picture, header, row);
    case SKIM: return !is_first_lane || skim_row(picture, header, graph, row);
    case PREDICT: return predict_row(picture, header, graph, row, work);
    case FILTER: filter_row(picture, header, row); return true;
    default: paint_row(picture, row); return true;
  }
}

// Each picture has one thread block.
KERNEL(THREADS, 4) decode(const Job* jobs) {
  __shared__ Header header;
  __shared__ Graph graph;
  __shared__ Workspace work;
  const Job job = jobs[blockIdx.y];
  const Picture picture(job);
  if (__syncthreads_or(threadIdx.x == 0 && !read_header(picture, header))) return;
  graph.build(header);
  bool failed = false;
  for (int step = 0; !__syncthreads_or(failed); ++step) {
    if (step == picture.rows + STAGES) {
      if (threadIdx.x == 0) *job.status = 0;
      return;
    }
    FOR_EACH_WARP(stage, STAGES)
      failed |= !run_stage(stage, step - stage, picture, header, graph, work);
  }
}
