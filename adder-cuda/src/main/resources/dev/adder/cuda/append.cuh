// What happens to a row's heads before attention: norms, rotation, and the cache.
#pragma once
#include "gather.cuh"
#include "heads.cuh"

INLINE Head load_head(const uint16_t* from) {
  Head head;
  UNROLL for (int i = 0; i < 2 * Head::PAIRS; i++) head.x[i] =
      Head::present(i) ? from_half(from[Head::dimension(i)]) : 0;
  return head;
}

INLINE void store_head(uint16_t* to, const Head& head) {
  UNROLL for (int i = 0; i < 2 * Head::PAIRS; i++) if (Head::present(i)) to[Head::dimension(i)] =
      to_half(head.x[i]);
}

// Each of the rows is a token and a position. Without frequencies nothing is rotated.
struct Attending {
  ATTENDING_FIELDS;

  INLINE uint16_t* query_at(int row, int index) const {
    return queries + (uint64_t)row * round_up(QUERY_HEADS * HEAD_SIZE, 32) + index * HEAD_SIZE;
  }

  INLINE void find_turns(int row, float2* turns) const {
    for (int pair = threadIdx.x; frequencies && pair < ROTARY_PAIRS; pair += blockDim.x)
      turns[pair] = turn_of(frequencies, pair, coordinate_of(frequencies, pair, rows, places, row));
  }

  INLINE Head query(int row, int index, const float2* turns) const {
    Head head = load_head(query_at(row, index));
    if (HEAD_NORMS) head.normalise(query_norm, epsilon);
    if (frequencies) head.rotate(turns);
    head.sharpen(rows[row].y);
    head.mix();
    return head;
  }

  // A warp stores a key or a value, by way of DIMENSIONS floats of shared memory.
  INLINE void append(int row, int index, bool is_key, const float2* turns, float* scratch) const {
    Head head = load_head((is_key ? keys : values) +
                          (uint64_t)row * round_up(KEY_HEADS * HEAD_SIZE, 32) + index * HEAD_SIZE);
    if (is_key && HEAD_NORMS) head.normalise(key_norm, epsilon);
    if (!is_key && VALUE_NORMS) head.normalise(value_norm, epsilon);
    if (is_key && frequencies) head.rotate(turns);
    head.mix();
    head.store(scratch);
    store_cached(cached_key(tables[row], slot, index, rows[row].y) + (is_key ? 0 : CACHE_VALUES),
                 scratch);
    __syncwarp();
  }
};
