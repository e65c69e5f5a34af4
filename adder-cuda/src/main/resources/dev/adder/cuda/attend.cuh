// Attention for a few rows, in two phases. Attend splits the cached positions among blocks, each
// serving up to 8 query heads of one KV head on the tensor cores. Combine merges the splits of one
// head with the launch's own new positions, which it also stores; so Attend reads nothing that this
// launch writes, and can fetch its keys and values before the queries exist.
// The generated text includes this once for each kind of head, in a namespace with its sizes.
#pragma once
#include "linear.cuh"
#include "strips.cuh"

enum { WORDS_OF_ATTENTION };

__shared__ float2 turns[ROWS][most(1, ROTARY_PAIRS)];

INLINE void find_turns() {
  for (int i = THREADS - 1 - threadIdx.x; i < ROWS * ROTARY_PAIRS; i += THREADS) {
    constexpr int pairs = most(1, ROTARY_PAIRS);
    turns[i / pairs][i % pairs] =
        turn_of((const float*)(launch.arena + FREQUENCIES), i % pairs,
                ROTARY_AXES ? launch.rows[i / pairs].time : launch.rows[i / pairs].position);
  }
}

// A head of the queries, keys or values, on its way from the step before.
struct IncomingHead {
  Channel channel;
  int which, row, first;
  uint32_t bits[2 * Head::PAIRS];

  INLINE auto places() const {
    return [first = first](int i) { return Head::present(i) ? first + Head::dimension(i) : -1; };
  }

  INLINE IncomingHead(const Phase& phase, int word, int in_row, int index)
      : channel(phase.channel(word)), which(word), row(in_row) {
    first = row * row_stride((which == QUERIES ? QUERY_HEADS : KEY_HEADS) * HEAD_SIZE) +
            index * HEAD_SIZE;
    Worker::request(channel, bits, places());
  }

  INLINE Head await(Worker& me, const Phase& phase) {
    me.await(channel, bits, places());
    Head head;
    UNROLL for (int i = 0; i < 2 * Head::PAIRS; i++) head.x[i] = value_of(bits[i]);
    if (which != VALUES && HEAD_NORMS)
      head.normalise(phase.vector(which == QUERIES ? QUERY_NORM : KEY_NORM),
                     phase.number(HEAD_EPSILON));
    if (which == VALUES && VALUE_NORMS)
      head.normalise(phase.vector(VALUE_NORM), phase.number(HEAD_EPSILON));
    if (which != VALUES) head.rotate(turns[row]);
    if (which == QUERIES) head.sharpen(launch.rows[row].position);
    head.mix();
    return head;
  }
};

// With ACROSS, every row sees the WINDOW positions from FIRST_PAGE on, and adds none.
template <bool ACROSS>
struct Attend {
  static constexpr int ITEMS = ROWS * KEY_HEADS * HEAD_SETS * SPLITS,
                       WARP_FLOATS = MERGED_HEADS * PARTIAL;
  static_assert(WARPS >= ITEM_HEADS &&
                    4 * WARPS * WARP_FLOATS + 2 * ITEM_HEADS * (DIMENSIONS + 32) <= SCRATCH_BYTES,
                "the plan leaves room");

  // One block's part: a split of the positions that one row sees, for one set of heads.
  struct Item {
    int row, key_head, first_head, heads, split, oldest, cached, first_strip, end_strip, slot;
    uint8_t* const* pages;

    INLINE Item(const Phase& phase, uint32_t index) {
      uint32_t set = index / SPLITS % HEAD_SETS;
      split = index % SPLITS, key_head = index / SPLITS / HEAD_SETS % KEY_HEADS,
      row = index / SPLITS / HEAD_SETS / KEY_HEADS;
      first_head = key_head * HEAD_GROUP + SET_HEADS * set,
      heads = min(SET_HEADS, HEAD_GROUP - SET_HEADS * (int)set);
      const Row& own = launch.rows[row];
      pages = own.pages, slot = phase.word(KV_SLOT);
      oldest = max(0, own.position + 1 - (int)phase.word(WINDOW)),
      cached = launch.rows[own.first_row].position;
      if (ACROSS)
        pages += PAGE_PARTS * phase.word(FIRST_PAGE), oldest = 0, cached = phase.word(WINDOW);
      int strips = max(0, ceil_div(cached, STRIP) - oldest / STRIP),
          each = ceil_div(strips, SPLITS);
      first_strip = oldest / STRIP + min(strips, split * each),
      end_strip = oldest / STRIP + min(strips, (split + 1) * each);
    }

    INLINE const uint8_t* strip(int index) const {
      return cached_key(pages, slot, key_head, index * STRIP);
    }
  };

  // Producers run ahead, and bring the first strips into the L2 cache.
  static INLINE void load(Producer&, const Phase& phase) {
    if (block_id() >= ITEMS) return;
    Item item(phase, block_id());
    int end = min(item.end_strip, item.first_strip + least(ROWS, 2) * WARPS);
    for (int index = item.first_strip + thread_id() / 32 - WARPS; index < end; index += PRODUCERS) {
      const uint8_t* strip = item.strip(index);
      Strips::prefetch(strip), Strips::prefetch(strip + CACHE_VALUES);
    }
    __syncwarp();
  }

  static INLINE void run(Worker& me, const Phase& phase) {
    for (int index = block_id(); index < ITEMS; index += GRID)
      attend(me, phase, Item(phase, index));
  }

  static INLINE void attend(Worker& me, const Phase& phase, const Item& item) {
    float* partials = (float*)me.scratch();
    uint16_t* queries = (uint16_t*)(partials + WARPS * WARP_FLOATS);
    int strip = item.first_strip + me.warp, active = min(WARPS, item.end_strip - item.first_strip);
    me.sync();
    Strips pass;

    if (me.warp < active) pass.load_keys(item.strip(strip)), pass.load_values(item.strip(strip));
    // The last warps prepare the queries, since the first are likelier to be loading.
    int head = WARPS - 1 - me.warp;
    if (head < item.heads) {
      Head query = IncomingHead(phase, QUERIES, item.row, item.first_head + head).await(me, phase);
      UNROLL for (int i = 0; i < 2 * Head::PAIRS; i++)
          queries[head * (DIMENSIONS + 32) + Head::dimension(i)] = to_half(query.x[i]);
    }
    me.sync();
    me.mark(0);
    float scale = phase.number(SCORE_SCALE) * LOG2_E;
    if (me.warp < active) {
      for (; strip < item.end_strip; strip += WARPS) {
        bool more = strip + WARPS < item.end_strip;
        const uint8_t* next = item.strip(more ? strip + WARPS : strip);
        uint2 weights =
            pass.weigh(queries, scale, item.oldest - strip * STRIP, item.cached - strip * STRIP);
        if (more) pass.load_keys(next);
        pass.accumulate(weights);
        if (more) pass.load_values(next);
      }
    }
    // The warps' results for all of a set's wide heads would not fit in a small card at once.
    ROLLED for (int first = 0; first < ITEM_HEADS; first += MERGED_HEADS) {
      if (me.warp < active) pass.store<MERGED_HEADS>(partials + me.warp * WARP_FLOATS, first);
      me.sync();
      me.mark(2);
      Channel output = phase.channel(PARTIALS);
      if (me.warp < min(MERGED_HEADS, item.heads - first)) {
        int own = item.first_head + first + me.warp,
            at = ((item.row * QUERY_HEADS + own) * SPLITS + item.split) * PARTIAL;
        for (int dimension = 4 * lane_id(); dimension < DIMENSIONS; dimension += 128) {
          Merged<WARPS> merged(partials + me.warp * PARTIAL, active, WARP_FLOATS, dimension);
          output.publish(at + dimension, merged.output);
          if (dimension == 0)
            output.publish(at + DIMENSIONS, float4{merged.peak, merged.total, 0, 0});
        }
      }
      me.sync();
    }
  }
};

// With RELAYED, it publishes as a Relay would.
template <bool RELAYED, bool ACROSS>
struct Combine : NoWeights {
  static constexpr int QUADS = SPLITS * PARTIAL / 4, WIDTH = QUERY_HEADS * HEAD_SIZE;
  // With more heads than blocks, each half of a block takes one, if there is room for both.
  static constexpr int ITEMS = ROWS * QUERY_HEADS, TEAM_FLOATS = (SPLITS + 2 * ROWS) * PARTIAL,
                       TEAMS = ROWS > 1 && ITEMS > GRID &&
                                       8 * TEAM_FLOATS <= SCRATCH_BYTES &&HEAD_SIZE <= 512
                                   ? 2
                                   : 1,
                       TEAM_WARPS = WARPS / TEAMS, ADDERS = least(ROWS, TEAM_WARPS / 2);
  static_assert(4 * TEAMS * TEAM_FLOATS <= SCRATCH_BYTES && HEAD_SIZE <= 128 * TEAM_WARPS,
                "the plan leaves room");

  // The blocks at the end of the grid go first, since Attend leaves those idle or lightly loaded.
  static INLINE void run(Worker& me, const Phase& phase) {
    for (int first = GRID - 1 - block_id(); first < ITEMS; first += TEAMS * GRID) {
      int team = TEAMS == 1 ? 0 : me.warp / TEAM_WARPS, item = first + team * GRID;
      float* partials = (float*)me.scratch() + team * TEAM_FLOATS;
      me.sync();
      if (TEAMS == 1 || item < ITEMS)
        collect(me, phase, item / QUERY_HEADS, item % QUERY_HEADS, partials);
      me.sync();
      me.mark(0);
      if (TEAMS == 1 || item < ITEMS)
        merge(me, phase, item / QUERY_HEADS, item % QUERY_HEADS, partials);
      me.sync();
    }
  }

  static INLINE int member() { return thread_id() % (32 * TEAM_WARPS); }
  static INLINE int adder(const Worker& me) { return TEAM_WARPS - 1 - me.warp % TEAM_WARPS; }

  // Makes a partial result of one new position, and leaves its key ROWS partial results on.
  static INLINE void add_position(Worker& me, const Phase& phase, int row, int other, int head,
                                  float* partial) {
    const Row& own = launch.rows[row];

    IncomingHead q(phase, QUERIES, row, head), k(phase, KEYS, other, head / HEAD_GROUP),
        v(phase, VALUES, other, head / HEAD_GROUP);
    Head query = q.await(me, phase), key = k.await(me, phase);
    v.await(me, phase).store(partial);
    float score = 0;
    UNROLL for (int i = 0; i < 2 * Head::PAIRS; i++) score += query.x[i] * key.x[i];
    score = capped(lane_sum(score) * phase.number(SCORE_SCALE) * LOG2_E);
    bool visible = own.position - launch.rows[other].position < (int)phase.word(WINDOW);
    if (lane_id() == 0) partial[DIMENSIONS] = visible ? score : LOWEST, partial[DIMENSIONS + 1] = 1;
    key.store(partial + ROWS * PARTIAL);
  }

  static INLINE void publish_unmixed(Channel output, const float* partials, int count, int at,
                                     const float* sinks, int index) {
    Head head;
    UNROLL for (int i = 0; i < 2 * Head::PAIRS; i++) {
      int dimension = Head::dimension(i);
      Merged<SPLITS + ROWS> merged(partials, count, PARTIAL, dimension / 4 * 4);
      float4 four = merged.output;
      head.x[i] = __fdividef(
          dimension & 2 ? (dimension & 1 ? four.w : four.z) : (dimension & 1 ? four.y : four.x),
          merged.total + sunk(sinks, index, merged.peak));
    }
    head.mix();
    UNROLL for (int i = 0; i < 2 * Head::PAIRS; i++) if (Head::present(i))
        output.publish(at + Head::dimension(i), head.x[i]);
  }

  static INLINE void collect(Worker& me, const Phase& phase, int row, int head, float* partials) {
    constexpr int POLLERS = 32 * (TEAM_WARPS - ADDERS), EACH = ceil_div(QUADS, POLLERS);
    int first_row = launch.rows[row].first_row;
    if (adder(me) < ADDERS) {
      if (ACROSS) return;
      ROLLED for (int place = adder(me); place < ROWS && place <= row - first_row; place += ADDERS)
          add_position(me, phase, row, first_row + place, head,
                       partials + (SPLITS + place) * PARTIAL);
      return;
    }
    uint4 bits[EACH];
    auto quad = [](int i) { return i * POLLERS + member(); };
    me.receive(phase.channel(PARTIALS), bits, [&](int i) {
      return quad(i) < QUADS ? (row * QUERY_HEADS + head) * SPLITS * PARTIAL + 4 * quad(i) : -1;
    });
    UNROLL for (int i = 0; i < EACH; i++) if (quad(i) < QUADS)((float4*)partials)[quad(i)] =
        value_of(bits[i]);
  }

  static INLINE void merge(Worker& me, const Phase& phase, int row, int head,
                           const float* partials) {
    const Row& own = launch.rows[row];
    int added = ACROSS ? 0 : row - own.first_row + 1,
        at = row * row_stride(WIDTH) + head * HEAD_SIZE;
    if (!ACROSS && adder(me) == 0 && head % HEAD_GROUP == 0) {
      uint8_t* cached = cached_key(own.pages, phase.word(KV_SLOT), head / HEAD_GROUP, own.position);
      store_cached(cached, partials + (SPLITS + ROWS + added - 1) * PARTIAL);
      store_cached(cached + CACHE_VALUES, partials + (SPLITS + added - 1) * PARTIAL);
    }
    Channel output = phase.channel(ATTENDED);
    if (CACHE_BITS == 4 && member() < 32)
      publish_unmixed(output, partials, SPLITS + added, at, phase.vector(SINK_SCORES), head);
    if (CACHE_BITS != 4 && 4 * member() < HEAD_SIZE) {
      Merged<SPLITS + ROWS> merged(partials, max(SPLITS + !ACROSS, SPLITS + added), PARTIAL,
                                   4 * member());
      float inverse =
          __fdividef(1, merged.total + sunk(phase.vector(SINK_SCORES), head, merged.peak));
      float y[] = {merged.output.x * inverse, merged.output.y * inverse, merged.output.z * inverse,
                   merged.output.w * inverse};
      at += 4 * member();
      if constexpr (RELAYED)
        return Relay<WIDTH, WIDTH / GROUP>::publish(output, at / 4, {y[0], y[1], y[2], y[3]});
      if (HEAD_SIZE % 4 == 0) output.publish(at, float4{y[0], y[1], y[2], y[3]});
      UNROLL for (int i = 0; i < 4; i++) if (HEAD_SIZE % 4 != 0 && 4 * member() + i < HEAD_SIZE)
          output.publish(at + i, y[i]);
    }
    if (head == 0 && WIDTH + member() < round_up(WIDTH, PANEL))
      output.publish(row * row_stride(WIDTH) + WIDTH + member(), 0.f);
  }
};
