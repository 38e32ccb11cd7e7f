// The tokens, which give a block's coefficients (section 13), as a graph with a node for each
// decision. To follow its edges takes a third less time than to branch on each decision in code.

// The states at one position of a block. The first 33 are the token tree's branches in each of the
// three contexts. The extra bits of large values follow.
constexpr int EXTRA = CONTEXTS * TOKEN_BRANCHES;
constexpr int SIGN_OF_ONE = EXTRA + EXTRA_BITS, SIGN = SIGN_OF_ONE + 1;
constexpr int END = SIGN + 1, STATES = END + 1;

struct Rule {
  short next[2];  // after a zero and after a one. From STATES on, they belong to the next position.
  short weight;   // what a one adds to the coefficient's magnitude
};

__device__ const Rule TOKEN_TREE[TOKEN_BRANCHES] = {
    {{END, 1}, 0},                   // is there another token?
    {{STATES + 1, 2}, 1},            // is it above 0? Another token always follows a zero.
    {{SIGN_OF_ONE, 3}, 1},           // above 1?
    {{4, 6}, 3},                     // above 4?
    {{SIGN, 5}, 1},                  // above 2?
    {{SIGN, SIGN}, 1},               // above 3?
    {{7, 8}, 6},                     // above 10?
    {{EXTRA, EXTRA + 1}, 2},         // above 6?
    {{9, 10}, 24},                   // above 34?
    {{EXTRA + 3, EXTRA + 6}, 8},     // above 18?
    {{EXTRA + 10, EXTRA + 15}, 32},  // above 66?
};

__device__ int weight_of(int state) {
  if (state < EXTRA) return TOKEN_TREE[state % TOKEN_BRANCHES].weight;
  return state < SIGN_OF_ONE ? EXTRA_BIT_WEIGHTS[state - EXTRA] : 0;
}

__device__ int state_after(int state, bool one) {
  if (state < EXTRA) {
    const int branch = state % TOKEN_BRANCHES, next = TOKEN_TREE[branch].next[one];
    return next < TOKEN_BRANCHES ? state - branch + next : next;
  }
  if (state < SIGN_OF_ONE) return weight_of(state) > 1 ? state + 1 : SIGN;
  // The next token's context says whether this one was 1, or more.
  return state == END ? END : STATES + (state == SIGN ? 2 : 1) * TOKEN_BRANCHES;
}

enum BlockType { LUMA_WITHOUT_DC, LUMA_DCS, CHROMA, LUMA };

// A node is numbered by its block's type, its position and its state.
constexpr int NODES = BLOCK_TYPES * 16 * STATES;

__device__ int probability_at(const Header& header, int node) {
  const int state = node % STATES, band = BAND_AT[node / STATES % 16], type = node / STATES / 16;
  const Byte* stated = header.token_probabilities + (type * BANDS + band) * EXTRA;
  if (state < EXTRA) return max(int(stated[state]), 1);  // 0 decides as 1 does
  if (state < SIGN_OF_ONE) return EXTRA_BIT_PROBABILITIES[state - EXTRA];
  return state == END ? CERTAIN : 128;
}

// An edge is two bytes: how many bytes ahead its node lies, and that node's probability less one.
// So the next decision can begin while its own edges are loaded.
__device__ unsigned edge_from(const Header& header, int node, bool one) {
  const int state = node % STATES, next = state_after(state, one);
  const bool is_past_block = next >= STATES && node / STATES % 16 == 15;
  const int distance = (is_past_block ? END : next) - state;
  static_assert(4 * STATES < 256);
  return 4 * distance | (probability_at(header, node + distance) - 1) << 8;
}

// A block's context is how many of the blocks above it and to its left had tokens. So each column
// and each row of a macroblock's blocks has a flag for its latest block: four for luma, two for
// each chroma plane, and one for the block of DCs. The rows' flags are the high half of a word.
constexpr unsigned COLUMN_FLAGS = 0xFFFF, ROW_FLAGS = ~COLUMN_FLAGS, DC_FLAGS = 0x100'0100;

// How to begin one of a macroblock's blocks.
struct alignas(16) Entrance {
  unsigned flags;          // those of its column and its row
  unsigned offset;         // of its first node in context 0, in bytes
  unsigned probabilities;  // of its first decision, less one: a byte for each context
};

__device__ Entrance entrance_to(const Header& header, int block, bool is_split) {
  Entrance entrance = {DC_FLAGS};
  BlockType type = LUMA_DCS;
  if (block != DC_BLOCK) {
    const BlockPlace place(block);
    const int first_flag = place.plane ? 2 + 2 * place.plane : 0;
    entrance.flags = (1 << place.column | 0x10000 << place.row) << first_flag;
    type = place.plane ? CHROMA : is_split ? LUMA : LUMA_WITHOUT_DC;
  }
  const int node = (16 * type + (type == LUMA_WITHOUT_DC)) * STATES;
  entrance.offset = 4 * node;
  for (int context = 0; context < CONTEXTS; ++context) {
    const unsigned probability = probability_at(header, node + context * TOKEN_BRANCHES);
    entrance.probabilities |= (probability - 1) << 8 * context;
  }
  return entrance;
}

struct Graph {
  unsigned edges[NODES];              // a zero's in the low half, and a one's in the high half
  Entrance entrances[2][BLOCKS + 1];  // for whole macroblocks and split ones. The last is a spare.
  short weights[STATES];

  // All threads must call it.
  __device__ void build(const Header& header) {
    FOR_EACH(node, NODES)
      edges[node] = edge_from(header, node, 0) | edge_from(header, node, 1) << 16;
    FOR_EACH(i, 2 * BLOCKS) entrances[i % 2][i / 2] = entrance_to(header, i / 2, i % 2);
    FOR_EACH(state, STATES) weights[state] = weight_of(state);
  }
};

// Follows one block's decisions through the graph. It stays at the END, where it reads nothing.
class Walk {
 public:
  __device__ Walk(const Graph& graph, const Entrance& entrance, int context)
      : graph(graph),
        offset(entrance.offset + 4 * TOKEN_BRANCHES * context),
        probability((entrance.probabilities >> 8 * context & 255) + 1) {
    load_edges();
  }

  __device__ bool has_ended() const { return probability == CERTAIN; }
  __device__ unsigned node() const { return offset / 4; }

  __device__ bool step(Reader& reader) {
    const bool one = reader.decide(probability);
    // A dot product picks a byte and adds it in one instruction.
    offset = __dp4a(edges, one ? 1u << 16 : 1u, offset);
    probability = __dp4a(edges, one ? 1u << 24 : 1u << 8, 1u);
    load_edges();
    return one;
  }

 private:
  __device__ void load_edges() { edges = *(const unsigned*)((const Byte*)graph.edges + offset); }

  const Graph& graph;
  unsigned offset, probability, edges;
};

// Quantized coefficients, in the file's zigzag order.
struct alignas(16) Block {
  short levels[16];
};

// Fills in a block of zeros. Any thread can, once the block's start is known.
__device__ void read_block(const Picture& picture, const Graph& graph, const Entrance& entrance,
                           BlockStart start, Block& block) {
  Reader reader(picture, start.bookmark);
  int magnitude = 0;
  for (Walk walk(graph, entrance, start.context); !walk.has_ended(); reader.fill()) {
    const unsigned position = walk.node() / STATES % 16, state = walk.node() % STATES;
    const bool one = walk.step(reader);
    magnitude += one * graph.weights[state];
    if (state >= SIGN_OF_ONE) {
      block.levels[position] = one ? -magnitude : magnitude;
      magnitude = 0;
    }
  }
}
