// Stands in for a GPU's memory and its launches. Each array is allocated by itself, at its exact
// size, so that AddressSanitizer sees any access outside it.

#include <dlfcn.h>

#include <iostream>
#include <string>
#include <vector>

using Memory = std::vector<std::vector<char>>;

char* allocate(Memory& memory, size_t size) {
  return memory.emplace_back(size, char(0xA5)).data();  // device memory is not cleared either
}

// Runs the kernels that the standard input names, each with its number of thread blocks.
template <typename Argument>
void launch_kernels(Argument argument, unsigned grid_rows) {
  gridDim.y = grid_rows;
  for (std::string name; std::cin >> name && name != "end" && std::cin >> gridDim.x;) {
    const auto kernel = (void (*)(Argument))dlsym(RTLD_DEFAULT, name.c_str());
    // Backwards, so that no thread block can rely on an earlier one having run.
    for (blockIdx.y = gridDim.y; blockIdx.y--;)
      for (blockIdx.x = gridDim.x; blockIdx.x--;) kernel(argument);
  }
}
