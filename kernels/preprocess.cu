// Turns a batch of differently sized BGR pictures into a model's input tensor, in one pass:
// EXIF orientation, box, resize, crop or padding, channels, normalization and HWC to NCHW.
//
// A thread gathers one output pixel, so every output is written once and nothing outside the
// crop is computed. Each tap's index is clamped into the picture before it is used.

#include <cuda_fp16.h>

enum Filter { BILINEAR, BICUBIC, LANCZOS, BILINEAR_OPENCV, NEAREST };

// Mirrors VIEW in images/records.py.
struct View {
  const unsigned char* pixels;
  long long file_size, stored_width, stored_height, orientation;
  long long box_left, box_top, box_right, box_bottom;
  long long resized_width, resized_height, left, top, width, height;
};

// As many as fit in a launch's arguments. A copy to the device would stall the engine's stream.
struct Views {
  View each[32];
};

struct Normalization {
  float gain[3], bias[3];  // for each output plane
  float fill[3];           // the padding's levels, in BGR or grey
  int rgb;                 // planes run R, G, B; otherwise B, G, R
  int padded;              // otherwise a window that reaches past the picture repeats its edge
};

// A box of the picture that a viewer shows. Orientation only changes where a step leads.
struct Upright {
  const unsigned char* origin;
  int width, height, right, down;

  __device__ explicit Upright(const View& view) {
    const int turn = view.orientation;
    const int columns = view.stored_width, rows = view.stored_height;
    int column_step = 3, row_step = 3 * columns;
    origin = view.pixels;
    if (turn == 2 || turn == 3 || turn == 7 || turn == 8) {
      origin += (columns - 1) * column_step;
      column_step = -column_step;
    }
    if (turn == 3 || turn == 4 || turn == 6 || turn == 7) {
      origin += (rows - 1) * row_step;
      row_step = -row_step;
    }
    const bool transposed = turn >= 5;
    right = transposed ? row_step : column_step;
    down = transposed ? column_step : row_step;
    origin += view.box_left * right + view.box_top * down;
    width = view.box_right - view.box_left;
    height = view.box_bottom - view.box_top;
  }
};

__device__ inline float sinc(float x) { return x < 1e-6f ? 1.0f : sinpif(x) / (3.14159265f * x); }

// The source pixel under a resized pixel's centre. Mirrors _nearest in images/resize.py: where the
// centre lies between two pixels, the rounding of Pillow's sum of steps decides.
__device__ inline int nearest(long long index, long long resized, int side) {
  const long long twice = (2 * index + 1) * side;
  if (twice % (2 * resized) || resized > 1 << 14) return twice / (2 * resized);
  const double step = double(side) / resized;
  double centre = step / 2;
  for (int i = 0; i < index; ++i) centre += step;
  return int(centre);
}

// The source pixels behind one resized pixel, along one axis. At an edge the taps that would
// fall outside are left out, and dividing by the weights' sum makes up for them.
template <Filter filter>
struct Taps {
  int first, count;
  float start, step;  // tap i lies at start + i * step on the filter's curve

  __device__ Taps(long long index, long long resized, int side) {
    if (filter == NEAREST) {
      first = nearest(index, resized, side);
      count = 1;
      start = step = 0.0f;
      return;
    }
    // In double, since a float can't place a centre in a long strip.
    const double scale = double(side) / resized, centre = (index + 0.5) * scale;
    // Antialiasing widens the filter as the picture shrinks.
    const float stretch = filter == BILINEAR_OPENCV ? 1.0f : fmaxf(float(scale), 1.0f);
    const float reach = (filter == LANCZOS ? 3.0f : filter == BICUBIC ? 2.0f : 1.0f) * stretch;
    first = max(int(centre - reach + 0.5), 0);
    count = min(int(centre + reach + 0.5), side) - first;
    step = 1.0f / stretch;
    start = float(first + 0.5 - centre) * step;
  }

  __device__ float weight(int tap) const {
    const float x = fabsf(start + tap * step);
    if (filter == LANCZOS) return x < 3.0f ? sinc(x) * sinc(x / 3.0f) : 0.0f;
    if (filter != BICUBIC) return fmaxf(1.0f - x, 0.0f);
    if (x < 1.0f) return (1.5f * x - 2.5f) * x * x + 1.0f;  // Keys' cubic with a = -0.5
    return x < 2.0f ? ((2.5f - 0.5f * x) * x - 4.0f) * x + 2.0f : 0.0f;
  }

  __device__ float total_weight() const {
    float total = 0.0f;
    for (int tap = 0; tap < count; ++tap) total += weight(tap);
    return total;
  }
};

__device__ inline float to_grey_level(float value) {
  return fminf(fmaxf(floorf(value + 0.5f), 0.0f), 255.0f);
}

// One channel of a BGR pixel, or its grey as Pillow's convert("L") has it.
template <int planes>
__device__ inline float channel(const unsigned char* pixel, int c) {
  if (planes == 3) return __ldg(pixel + c);
  return (7471 * __ldg(pixel) + 38470 * __ldg(pixel + 1) + 19595 * __ldg(pixel + 2) + 0x8000) >> 16;
}

// The levels of the resized picture at x, y.
template <Filter filter, int planes>
__device__ inline void gather(const View& view, long long x, long long y, float* levels) {
  const Upright source(view);
  const Taps<filter> across(x, view.resized_width, source.width);
  const Taps<filter> down(y, view.resized_height, source.height);
  const float across_share = 1.0f / across.total_weight(), down_share = 1.0f / down.total_weight();

  for (int row = 0; row < down.count; ++row) {
    const unsigned char* pixel =
        source.origin + (down.first + row) * source.down + across.first * source.right;
    float line[planes] = {};
    for (int column = 0; column < across.count; ++column, pixel += source.right) {
      const float weight = across.weight(column);
      for (int c = 0; c < planes; ++c) line[c] += weight * channel<planes>(pixel, c);
    }
    const float weight = down.weight(row) * down_share;
    for (int c = 0; c < planes; ++c) {
      // Pillow keeps bytes between its two passes, which clips a cubic's overshoot there too.
      const float value = line[c] * across_share;
      levels[c] += weight * (filter == BILINEAR_OPENCV ? value : to_grey_level(value));
    }
  }
}

// Grid: x and y tile the output, z counts views.
template <typename T, Filter filter, int planes>
__global__ void preprocess(const __grid_constant__ Views views, Normalization normalization,
                           T* __restrict__ tensor) {
  const View& view = views.each[blockIdx.z];
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= view.width || y >= view.height) return;

  const long long across = min(max(view.left + x, 0ll), view.resized_width - 1);
  const long long down = min(max(view.top + y, 0ll), view.resized_height - 1);
  float levels[planes] = {};
  if (normalization.padded && (across != view.left + x || down != view.top + y)) {
    for (int c = 0; c < planes; ++c) levels[c] = normalization.fill[c];
  } else {
    gather<filter, planes>(view, across, down, levels);
  }

  const long long plane = view.width * view.height;
  T* output = tensor + blockIdx.z * planes * plane + y * view.width + x;
  for (int c = 0; c < planes; ++c) {
    const float level = to_grey_level(normalization.rgb ? levels[planes - 1 - c] : levels[c]);
    output[c * plane] = T(level * normalization.gain[c] + normalization.bias[c]);
  }
}
