// Stage 1: joins the contents of the IDAT chunks into one stream, and clears the marks.

constexpr int BYTES_BETWEEN_CHUNKS = 12;  // one's CRC, and the next one's length and type

KERNEL(GATHER_THREADS, 1) gather(const Job* jobs) {
  const Job job = jobs[blockIdx.y];
  const Picture picture(job);
  const int size = picture.header.stream_bytes, count = picture.header.idat_count;
  const int* ends = (const int*)(job.scratch + sizeof(Header));
  const unsigned char* contents = job.scratch + picture.header.first_idat;
  FOR_EACH_IN_ROW(i, divide_up(size, 4)) {
    int chunk = first_where(count, [&](int k) { return ends[k] > 4 * i; });
    unsigned word = 0;
    for (int at = 4 * i; at < min(4 * i + 4, size); ++at) {
      while (at >= ends[chunk]) ++chunk;
      word |= unsigned(contents[at + BYTES_BETWEEN_CHUNKS * chunk]) << at % 4 * 8;
    }
    ((unsigned*)picture.stream)[i] = word;
  }
  FOR_EACH_IN_ROW(i, divide_up(picture.size, 32)) picture.marks[i] = 0;
}
