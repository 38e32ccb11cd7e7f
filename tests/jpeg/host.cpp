// Runs the kernels over slices that host.py sends. Each array and each target is allocated by
// itself, at its exact size, so that AddressSanitizer sees any access outside it.

#include <dlfcn.h>

#include <iostream>
#include <string>
#include <vector>

int main() {
  constexpr int ARRAYS = 10;
  for (Batch batch; std::cin >> batch.count;) {
    std::vector<std::vector<char>> arrays, targets;
    for (size_t i = 0, size; i < ARRAYS && std::cin >> size; ++i) {
      arrays.emplace_back(size, char(0xA5));  // device memory is not cleared either
      ((char**)&batch)[i] = arrays[i].data();
    }
    std::cin.ignore();
    for (int i : {0, 1}) std::cin.read(arrays[i].data(), arrays[i].size());  // jobs and files
    for (Job* job = (Job*)batch.jobs; job < batch.jobs + batch.count; ++job) {
      targets.emplace_back(job->size ? 3 * job->width * job->height : 0, char(0xA5));
      job->target = (unsigned char*)targets.back().data();
    }

    std::string name;
    for (unsigned blocks; std::cin >> name && name != "end" && std::cin >> blocks;) {
      const auto kernel = (void (*)(Batch))dlsym(RTLD_DEFAULT, name.c_str());
      // Backwards, so that no thread block can rely on an earlier one having run.
      for (blockIdx.x = blocks; blockIdx.x--;) kernel(batch);
    }

    std::cout.write((char*)batch.statuses, 4 * batch.count);
    for (int i = 0; i < batch.count; ++i)
      if (batch.statuses[i] == DECODED) std::cout.write(targets[i].data(), targets[i].size());
  }
}
