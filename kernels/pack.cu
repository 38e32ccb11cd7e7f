// Turns a style net's output planes into packed BGR bytes: crop, scale, clip and round.

// Grid: x and y tile the packed picture. The planes may be larger, by their padding.
__global__ void pack(const float* __restrict__ planes, int plane_width, int plane_height,
                     float gain, int rgb, int width, int height, unsigned char* __restrict__ bgr) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  for (int c = 0; c < 3; ++c) {
    const int plane = rgb ? 2 - c : c;
    const float level = gain * planes[(plane * plane_height + y) * plane_width + x];
    bgr[(y * width + x) * 3 + c] = rintf(fminf(fmaxf(level, 0.0f), 255.0f));
  }
}
