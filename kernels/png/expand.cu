// Stage 3: replaces each match by the bytes that it repeats, and verifies the stream's checksum.
//
// A thread block takes a picture, one stretch after another, so all bytes before the stretch are
// final. A byte that repeats one within the stretch becomes a link to it. Threads then follow the
// links, and each shortens its own as it goes, which speeds up those that pass through it.

constexpr int STRETCH_BYTES = 16384, STRETCH_WORDS = STRETCH_BYTES / 32;
constexpr int LINK = 256;  // an entry is a byte, or this plus the index of an earlier entry
constexpr unsigned ADLER_MODULUS = 65521;

// The last match that begins in a part of the rows. It is all zeros if none does.
struct LastMatch {
  int end, distance;

  __device__ LastMatch operator+(const LastMatch& later) const { return later.end ? later : *this; }
};

// `marks` are those of the 32 bytes from `first` on, or some of them.
__device__ inline LastMatch last_match(const Picture& picture, int first, unsigned marks) {
  if (!marks) return {};
  const int start = first + 31 - __clz(marks);
  const Match match = Match::load(picture.rows + start);
  return {start + match.length, match.distance};
}

// Adler-32's two sums, to which each byte adds a term of its own.
struct Checksum {
  unsigned long long plain, weighted;

  __device__ Checksum operator+(const Checksum& other) const {
    return {plain + other.plain, weighted + other.weighted};
  }

  __device__ bool is_stated_by(const Picture& picture) const {
    const unsigned char* stated = picture.stream + picture.header.stream_bytes - CHECKSUM_BYTES;
    return (weighted + picture.size) % ADLER_MODULUS == (stated[0] << 8 | stated[1]) &&
           (plain + 1) % ADLER_MODULUS == (stated[2] << 8 | stated[3]);
  }
};

KERNEL(EXPAND_THREADS, 1) expand(const Job* jobs) {
  __shared__ unsigned short entries[STRETCH_BYTES];
  __shared__ unsigned marks[STRETCH_WORDS];
  __shared__ LastMatch before_word[STRETCH_WORDS];
  const Picture picture(jobs[blockIdx.y]);
  if (picture.header.declined) return;

  LastMatch so_far{};
  Checksum mine{}, total{};
  for (int first = 0; first < picture.size; first += STRETCH_BYTES) {
    const int count = min(picture.size - first, STRETCH_BYTES);
    const auto last_in_word = [&](int word) {
      marks[word] = picture.marks[first / 32 + word];
      return last_match(picture, first + 32 * word, marks[word]);
    };
    const auto note = [&](int word, LastMatch before) { before_word[word] = before; };
    so_far = running_sum(so_far, divide_up(count, 32), last_in_word, note);
    __syncthreads();
    FOR_EACH(i, count) {
      const unsigned up_to_here = marks[i / 32] & ~0u >> (31 - i % 32);
      const auto match = before_word[i / 32] + last_match(picture, first + i / 32 * 32, up_to_here);
      const int source = first + i < match.end ? i - match.distance : i;
      entries[i] = source < 0 || source == i ? picture.rows[first + source] : LINK + source;
    }
    __syncthreads();
    FOR_EACH(i, count) {
      // Another thread may shorten a link meanwhile. The old and the new lead to the same byte.
      volatile unsigned short* links = entries;
      int entry = links[i];
      while (entry >= LINK) links[i] = entry = links[entry - LINK];
      picture.rows[first + i] = entry;
      const unsigned long long weight = picture.size - first - i;
      mine = mine + Checksum{unsigned(entry), weight * entry};
    }
  }
  prefix_sum(mine, total);
  if (!total.is_stated_by(picture)) picture.header.declined = true;
}
