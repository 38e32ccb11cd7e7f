// Runs the JPEG kernels over slices that host.py sends.

int main() {
  constexpr int ARRAYS = (sizeof(Batch) - offsetof(Files, jobs)) / sizeof(void*);
  for (Batch batch; std::cin >> batch.picture_count >> batch.chunk_count;) {
    Memory arrays, sources, targets;
    for (size_t i = 0, size; i < ARRAYS && std::cin >> size; ++i)
      ((char**)&batch)[offsetof(Files, jobs) / sizeof(void*) + i] = allocate(arrays, size);
    std::cin.ignore().read(arrays[0].data(), arrays[0].size());
    for (Job* job = (Job*)batch.jobs; job < batch.jobs + batch.picture_count; ++job) {
      job->source = (uint4*)allocate(sources, (job->size + 15) / 16 * 16);
      job->target = (unsigned char*)allocate(targets, job->size ? 3 * job->width * job->height : 0);
      std::cin.read(sources.back().data(), job->size);
    }

    launch_kernels(batch, 1);

    std::cout.write((char*)batch.statuses, sizeof(int) * batch.picture_count);
    for (int i = 0; i < batch.picture_count; ++i)
      if (batch.statuses[i] == DECODED) std::cout.write(targets[i].data(), targets[i].size());
  }
}
