// Attention for one row of each of many sequences that decode together.
#pragma once
#include "strips.cuh"

// One block for each row and set of heads; its warps take the row's strips in turn. With three
// warps, the registers allow four blocks on a multiprocessor.
extern "C" __global__ void __launch_bounds__(96, 4)
    attend_rows(const uint16_t* queries, uint16_t* outputs, uint8_t* const* const* tables,
                const int2* rows, int slot, int window, float scale, const float* sinks) {
  constexpr int TEAM = 3, WIDTH = QUERY_HEADS * HEAD_SIZE, STRIDE = round_up(WIDTH, 32),
                WARP_FLOATS = ITEM_HEADS * PARTIAL;
  __shared__ __align__(16) float partials[TEAM * WARP_FLOATS];
  __shared__ __align__(16) uint16_t own[ITEM_HEADS * (DIMENSIONS + 32)];
  int set = blockIdx.x % HEAD_SETS, key_head = blockIdx.x / HEAD_SETS, row = blockIdx.y,
      warp = threadIdx.x / 32;
  int first_head = key_head * HEAD_GROUP + SET_HEADS * set,
      heads = min(SET_HEADS, HEAD_GROUP - SET_HEADS * set);
  int end = rows[row].y + 1, oldest = max(0, end - window), strip = oldest / STRIP + warp,
      strips = ceil_div(end, STRIP);
  uint8_t* const* pages = tables[row];
  auto address = [&](int index) { return cached_key(pages, slot, key_head, index * STRIP); };
  let_next_start(), await_previous();
  Strips pass;
  if (strip < strips) pass.load_keys(address(strip)), pass.load_values(address(strip));
  uint64_t first = (uint64_t)row * STRIDE + first_head * HEAD_SIZE;
  for (int i = threadIdx.x; i < ITEM_HEADS * DIMENSIONS; i += 32 * TEAM) {
    int head = i / DIMENSIONS, dimension = i % DIMENSIONS;
    own[head * (DIMENSIONS + 32) + dimension] =
        head < heads && dimension < HEAD_SIZE ? queries[first + head * HEAD_SIZE + dimension] : 0;
  }
  __syncthreads();
  for (; strip < strips; strip += TEAM) {
    bool more = strip + TEAM < strips;
    const uint8_t* next = address(more ? strip + TEAM : strip);
    uint2 weights = pass.weigh(own, scale * LOG2_E, oldest - strip * STRIP, end - strip * STRIP);
    if (more) pass.load_keys(next);
    pass.accumulate(weights);
    if (more) pass.load_values(next);
  }
  pass.store(partials + warp * WARP_FLOATS);
  __syncthreads();
  for (int i = 4 * threadIdx.x; i < heads * DIMENSIONS; i += 4 * 32 * TEAM) {
    int head = i / DIMENSIONS, dimension = i % DIMENSIONS;
    Merged<TEAM> merged(partials + head * PARTIAL, TEAM, WARP_FLOATS, dimension);
    float inverse = 1 / (merged.total + sunk(sinks, first_head + head, merged.peak));
    uint32_t* to = (uint32_t*)(outputs + first + head * HEAD_SIZE + dimension);
    if (dimension < HEAD_SIZE)
      to[0] = pack_small(merged.output.x * inverse, merged.output.y * inverse);
    if (dimension + 2 < HEAD_SIZE)
      to[1] = pack_small(merged.output.z * inverse, merged.output.w * inverse);
  }
  if (blockIdx.x == 0 && WIDTH + threadIdx.x < STRIDE)
    outputs[(uint64_t)row * STRIDE + WIDTH + threadIdx.x] = 0;
}
