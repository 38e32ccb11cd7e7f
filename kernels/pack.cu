// Converts a picture's values on their way into and out of a style net.

#include <cuda_fp16.h>

// Turns three FP32 planes into the first layer's input: FP16 pixels, filled up to eight values.
//
// With `centre`, it subtracts the first pixel from all. The norm after the first layer undoes
// that, and FP16 then keeps the faint detail of a bright, nearly flat picture.
// Grid: x counts pixels.
__global__ void interleave(const float* __restrict__ planes, int pixels, int centre,
                           uint4* __restrict__ tensor) {
  const int pixel = blockIdx.x * blockDim.x + threadIdx.x;
  if (pixel >= pixels) return;
  unsigned bits[3];
  for (int c = 0; c < 3; ++c, planes += pixels)
    bits[c] = __half_as_ushort(__float2half(planes[pixel] - (centre ? planes[0] : 0.0f)));
  tensor[pixel] = {bits[0] | bits[1] << 16, bits[2], 0, 0};
}

// Turns the net's output into packed BGR bytes: crop, scale, clip and round. The steps count the
// values from one pixel, row or channel of the output to the next.
// Grid: x and y tile the packed picture.
template <typename T>
__global__ void pack(const T* __restrict__ output, int pixel_step, int row_step, int channel_step,
                     float gain, int rgb, int width, int height, unsigned char* __restrict__ bgr) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  for (int c = 0; c < 3; ++c) {
    const float value = output[y * row_step + x * pixel_step + (rgb ? 2 - c : c) * channel_step];
    bgr[(y * width + x) * 3 + c] = rintf(fminf(fmaxf(gain * value, 0.0f), 255.0f));
  }
}
