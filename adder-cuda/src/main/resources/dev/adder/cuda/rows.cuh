// Attention for one row of each of many sequences that decode together.
#pragma once
#include "append.cuh"
#include "fragments.cuh"
#include "strips.cuh"

// One block for each row and set of heads. It first does append_kv's work for those heads; sets
// that share a KV head store the same bytes. Then its warps take the row's strips in turn.
// With ACROSS, it sees `window` positions from a page on, and stores nothing.
template <bool ACROSS>
INLINE void attend_row(const Attending& step, const Gather& owed, int first_page) {
  constexpr int WIDTH = QUERY_HEADS * HEAD_SIZE, STRIDE = round_up(WIDTH, 32),
                WARP_FLOATS = ITEM_HEADS * PARTIAL;
  __shared__ __align__(16) uint16_t own[ITEM_HEADS * (DIMENSIONS + 32)];
  __shared__ float2 turns[DIMENSIONS / 2];
  float* partials = (float*)staged;
  int set = blockIdx.x % HEAD_SETS, key_head = blockIdx.x / HEAD_SETS, row = blockIdx.y,
      warp = threadIdx.x / 32, team = blockDim.x / 32;
  int first_head = key_head * HEAD_GROUP + SET_HEADS * set,
      heads = min(SET_HEADS, HEAD_GROUP - SET_HEADS * set);
  let_next_start();
  int end = ACROSS ? step.window : step.rows[row].y + 1, oldest = max(0, end - step.window),
      strip = oldest / STRIP + warp, strips = ceil_div(end, STRIP);
  uint8_t* const* pages = step.tables[row] + PAGE_PARTS * first_page;
  auto address = [&](int index) { return cached_key(pages, step.slot, key_head, index * STRIP); };
  const uint8_t* first_strip = address(min(strip, strips - 1));
  if (strip < strips) Strips::prefetch(first_strip), Strips::prefetch(first_strip + CACHE_VALUES);
  step.find_turns(row, turns);
  for (int i = threadIdx.x; i < ITEM_HEADS * (DIMENSIONS + 32); i += blockDim.x) own[i] = 0;
  await_previous();
  auto each_head = [&](auto visit) {
    for (int i = warp + 2 * ACROSS; i < heads + 2; i += team)
      visit(i < 2 ? i + 1 : 0, i < 2 ? key_head : first_head + i - 2);
  };
  each_head([&](int product, int index) {
    owed.finish_part(row, product, index * HEAD_SIZE, (index + 1) * HEAD_SIZE);
  });
  __syncthreads();
  each_head([&](int product, int index) {
    if (product == 0)
      store_head(own + (index - first_head) * (DIMENSIONS + 32), step.query(row, index, turns));
    else
      step.append(row, index, product == 1, turns, partials + warp * WARP_FLOATS);
  });
  __syncthreads();
  Strips pass;
  if (strip < strips) pass.load_keys(first_strip), pass.load_values(first_strip);
  uint64_t first = (uint64_t)row * STRIDE + first_head * HEAD_SIZE;
  uint16_t* outputs = step.outputs;
  for (; strip < strips; strip += team) {
    bool more = strip + team < strips;
    const uint8_t* next = address(more ? strip + team : strip);
    uint2 weights =
        pass.weigh(own, step.scale * LOG2_E, oldest - strip * STRIP, end - strip * STRIP);
    if (more) pass.load_keys(next);
    pass.accumulate(weights);
    if (more) pass.load_values(next);
  }
  pass.store(partials + warp * WARP_FLOATS);
  __syncthreads();
  for (int i = 4 * threadIdx.x; i < heads * DIMENSIONS; i += 4 * 32 * team) {
    int head = i / DIMENSIONS, dimension = i % DIMENSIONS;
    Merged<ROW_WARPS> merged(partials + head * PARTIAL, team, WARP_FLOATS, dimension);
    float inverse = 1 / (merged.total + sunk(step.sinks, first_head + head, merged.peak));
    uint32_t* to = (uint32_t*)(outputs + first + head * HEAD_SIZE + dimension);
    if (dimension < HEAD_SIZE)
      to[0] = pack_small(merged.output.x * inverse, merged.output.y * inverse);
    if (dimension + 2 < HEAD_SIZE)
      to[1] = pack_small(merged.output.z * inverse, merged.output.w * inverse);
  }
  if (blockIdx.x == 0 && WIDTH + threadIdx.x < STRIDE)
    outputs[(uint64_t)row * STRIDE + WIDTH + threadIdx.x] = 0;
}

extern "C" __global__ void __launch_bounds__(32 * ROW_WARPS, 1)
    attend_rows(Attending step, Gather owed) {
  attend_row<false>(step, owed, 0);
}

#if ATTENDS_ACROSS
extern "C" __global__ void __launch_bounds__(32 * ROW_WARPS, 1)
    attend_across(Attending step, Gather owed, int first_page) {
  attend_row<true>(step, owed, first_page);
}
#endif
