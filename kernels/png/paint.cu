// Stage 4: undoes the rows' filters, and writes their pixels as BGR on white.
//
// A filter predicts each byte from the pixels to the left and above. So a thread block takes a band
// of rows, and a thread takes a row, in which it stays one group of pixels behind the row above.

constexpr int BAND_ROWS = PAINT_THREADS;
enum Filter { NONE, SUB, UP, AVERAGE, PAETH };

// Four pixels. With fewer than 8 bits to a pixel, it is as many as fill four bytes.
template <int CHANNELS>
struct Group {
  static constexpr int BYTES = 4 * CHANNELS;
  unsigned words[CHANNELS];

  __device__ int operator[](int i) const { return words[i / 4] >> i % 4 * 8 & 255; }
  __device__ void add(int i, unsigned byte) { words[i / 4] |= (byte & 255) << i % 4 * 8; }

  // Reads whole, aligned words, since each access by a warp touches 32 rows.
  __device__ static Group load(const unsigned char* rows, int at) {
    const unsigned* aligned = (const unsigned*)rows + at / 4;
    Group group;
    for (int i = 0; i < CHANNELS; ++i)
      group.words[i] = __funnelshift_r(aligned[i], aligned[i + 1], at % 4 * 8);
    return group;
  }

  __device__ void store(unsigned char* place, int bytes) const {
    if (bytes >= BYTES && (size_t)place % 4 == 0)
      for (int i = 0; i < CHANNELS; ++i) ((unsigned*)place)[i] = words[i];
    else
      for (int i = 0; i < BYTES; ++i)
        if (i < bytes) place[i] = (*this)[i];
  }
};

__device__ inline int predict(int filter, int left, int above, int corner) {
  const int from_left = abs(above - corner), from_above = abs(left - corner);
  const int from_corner = abs(left + above - 2 * corner);
  const int other = from_above <= from_corner ? above : corner;
  const int nearest = from_left <= min(from_above, from_corner) ? left : other;
  const int sum = (filter & SUB ? left : 0) + (filter & UP ? above : 0);
  return filter == PAETH ? nearest : sum >> (filter == AVERAGE);
}

template <int CHANNELS, typename G = Group<CHANNELS>>
__device__ G unfilter(int filter, G filtered, G left, G above, G corner) {
  G plain{};
#pragma unroll
  for (int i = 0; i < G::BYTES; ++i) {
    const int before = (i + G::BYTES - CHANNELS) % G::BYTES;
    const G &beside = i < CHANNELS ? left : plain, &diagonal = i < CHANNELS ? corner : above;
    plain.add(i, filtered[i] + predict(filter, beside[before], above[i], diagonal[before]));
  }
  return plain;
}

// Rounds as Pillow does.
__device__ inline int on_white(int level, int opacity) {
  const int scaled = level * opacity + 255 * (255 - opacity) + 128;
  return (scaled + (scaled >> 8)) >> 8;
}

// Writes a group's pixels at `target`, but no more than `count`.
template <int CHANNELS>
__device__ void write(const Header& header, Group<CHANNELS> group, unsigned char* target,
                      int count) {
  Group<3> bgr{};
#pragma unroll
  for (int pixel = 0; pixel < 4; ++pixel) {
    const int at = pixel * CHANNELS;
    int opacity = group[at + CHANNELS - 1];
    if constexpr (CHANNELS == 3)
      opacity = (group[at] | group[at + 1] << 8 | opacity << 16) == header.transparent ? 0 : 255;
    for (int c = 0; c < 3; ++c)
      bgr.add(3 * pixel + c, on_white(group[CHANNELS == 2 ? at : at + 2 - c], opacity));
  }
  bgr.store(target, 3 * count);
}

template <>
__device__ void write(const Header& header, Group<1> group, unsigned char* target, int count) {
  const int depth = header.depth;
  for (int first = 0; first < min(32 / depth, count); first += 4) {
    Group<3> bgr{};
#pragma unroll
    for (int pixel = 0; pixel < 4; ++pixel) {
      const int bit = (first + pixel) * depth;  // a byte's first pixel is in its highest bits
      const int index = group.words[0] >> (bit ^ (8 - depth)) & ((1 << depth) - 1);
      for (int c = 0; c < 3; ++c) bgr.add(3 * pixel + c, header.palette[index][c]);
    }
    bgr.store(target + 3 * first, 3 * (count - first));
  }
}

// Each row's last two groups lie in `recent`, by the parity of their numbers. A row notes its
// corner itself, since the row above overwrites that group in the same step.
template <int CHANNELS>
__device__ void paint_band(const Job& job, const Picture& picture, const Header& header, int top,
                           void* memory) {
  using G = Group<CHANNELS>;
  const auto recent = (G(*)[BAND_ROWS])memory;
  G* corners = recent[2];
  const int rows = min(int(job.height) - top, BAND_ROWS), width = job.width;
  const int bytes = header.row_bytes - 1, groups = divide_up(bytes, G::BYTES);
  for (int step = 0; step < groups + rows - 1; ++step) {
    FOR_EACH(row, rows) {
      const int number = step - row, y = top + row;
      if (number < 0 || number >= groups) continue;
      const int start = y * header.row_bytes, at = start + 1 + number * G::BYTES;
      G above{};
      if (row > 0) above = recent[number % 2][row - 1];
      else if (y > 0) above = G::load(picture.rows, at - header.row_bytes);
      const G left = number ? recent[1 - number % 2][row] : G{};
      const G corner = number ? corners[row] : G{};
      const G plain =
          unfilter<CHANNELS>(picture.rows[start], G::load(picture.rows, at), left, above, corner);
      recent[number % 2][row] = plain;
      corners[row] = above;
      const bool lies_above_next_band = row == rows - 1;
      if (lies_above_next_band) plain.store(picture.rows + at, bytes - number * G::BYTES);
      const int x = number * 32 / header.depth;
      write(header, plain, job.target + 3 * (y * width + x), width - x);
    }
    __syncthreads();
  }
}

KERNEL(PAINT_THREADS, 1) paint(const Job* jobs) {
  __shared__ Group<4> memory[3][BAND_ROWS];
  __shared__ Header header;
  const Job job = jobs[blockIdx.y];
  const Picture picture(job);
  if (picture.header.declined) return;
  copy_together(header, picture.header);
  bool unknown_filter = false;
  FOR_EACH(y, job.height) unknown_filter |= picture.rows[y * picture.header.row_bytes] > PAETH;
  if (__syncthreads_or(unknown_filter)) return;

  for (int top = 0; top < job.height; top += BAND_ROWS) {
    if (header.channels == 1) paint_band<1>(job, picture, header, top, memory);
    if (header.channels == 2) paint_band<2>(job, picture, header, top, memory);
    if (header.channels == 3) paint_band<3>(job, picture, header, top, memory);
    if (header.channels == 4) paint_band<4>(job, picture, header, top, memory);
  }
  if (threadIdx.x == 0) *job.status = 0;
}
