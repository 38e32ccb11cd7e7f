// Runs kernels that take jobs (kernels/common/job.cuh) over a batch that kernels.py sends.

int main() {
  size_t count, scratch_bytes;
  std::cin >> count;
  Memory sources, targets, scratches;
  std::vector<Job> jobs(count);
  std::vector<int> statuses(count, 1);
  for (size_t i = 0; i < count; ++i) {
    Job& job = jobs[i];
    std::cin >> job.size >> job.width >> job.height >> scratch_bytes;
    job.source = (uint4*)allocate(sources, (job.size + 15) / 16 * 16);
    job.target = (unsigned char*)allocate(targets, 3 * job.width * job.height);
    job.scratch = (unsigned char*)allocate(scratches, scratch_bytes);
    job.status = &statuses[i];
    std::cin.ignore().read(sources[i].data(), job.size);
  }
  launch_kernels((const Job*)jobs.data(), count);
  for (size_t i = 0; i < count; ++i) {
    std::cout.put(statuses[i] == 0);
    if (statuses[i] == 0) std::cout.write(targets[i].data(), targets[i].size());
  }
}
