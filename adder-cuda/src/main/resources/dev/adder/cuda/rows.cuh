// What many sequences that decode together need besides matrix products: attention for one row of
// each, and the choice of each one's token.
#pragma once
#include "draw.cuh"
#include "strips.cuh"

// One block for each row and set of heads; its warps take the row's strips in turn. With three
// warps, the registers allow four blocks on a multiprocessor.
extern "C" __global__ void __launch_bounds__(96, 4)
    attend_rows(const uint16_t* queries, uint16_t* outputs, uint8_t* const* const* tables,
                const int2* rows, int slot, int window, float scale) {
  constexpr int TEAM = 3, WIDTH = QUERY_HEADS * HEAD_SIZE, STRIDE = round_up(WIDTH, 32),
                WARP_FLOATS = ITEM_HEADS * PARTIAL;
  __shared__ __align__(16) float partials[TEAM * WARP_FLOATS];
  __shared__ __align__(16) uint16_t own[ITEM_HEADS * (DIMENSIONS + 32)];
  int set = blockIdx.x % HEAD_SETS, key_head = blockIdx.x / HEAD_SETS, row = blockIdx.y,
      warp = threadIdx.x / 32;
  int first_head = key_head * HEAD_GROUP + 8 * set, heads = min(8, HEAD_GROUP - 8 * set);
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
    float inverse = 1 / merged.total;
    uint32_t* to = (uint32_t*)(outputs + first + head * HEAD_SIZE + dimension);
    if (dimension < HEAD_SIZE)
      to[0] = pack_small(merged.output.x * inverse, merged.output.y * inverse);
    if (dimension + 2 < HEAD_SIZE)
      to[1] = pack_small(merged.output.z * inverse, merged.output.w * inverse);
  }
  if (blockIdx.x == 0 && WIDTH + threadIdx.x < STRIDE)
    outputs[(uint64_t)row * STRIDE + WIDTH + threadIdx.x] = 0;
}

// One block for each row of logits. The k-th largest of the threads' peaks is a floor under the k
// best logits, so few pass it. Where too many do, the choice is left to the host.
extern "C" __global__ void __launch_bounds__(1024)
    pick(const float* all, const Choice* choices, volatile int* tokens, int vocabulary) {
  constexpr int MOST = 256;
  __shared__ float peaks[1024], logits[MOST], weights[MOST], floor, best;
  __shared__ int found[MOST], ranked[MOST], count;
  Choice choice = choices[blockIdx.x];
  if (choice.top_k == 0) return;
  const float4* row = (const float4*)(all + (uint64_t)blockIdx.x * round_up(vocabulary, 32));
  int own = threadIdx.x, place = 0;
  auto each_logit = [&](auto visit) {
    _Pragma("unroll 8") for (int i = own; i < ceil_div(vocabulary, 4); i += 1024) {
      float4 quad = row[i];
      float values[] = {quad.x, quad.y, quad.z, quad.w};
      UNROLL for (int k = 0; k < 4; k++) if (4 * i + k < vocabulary) visit(4 * i + k, values[k]);
    }
  };
  float peak = LOWEST;
  each_logit([&](int, float logit) { peak = fmaxf(peak, logit); });
  peaks[own] = peak;
  if (own == 0) count = 0;
  __syncthreads();
  for (int i = 0; i < 1024; i++) place += (peaks[i] > peak) | ((peaks[i] == peak) & (i < own));
  if (place == choice.top_k - 1) floor = peak;
  if (place == 0) best = peak;
  __syncthreads();
  if (peak >= floor)
    each_logit([&, lowest = floor](int token, float logit) {
      int at = logit >= lowest ? atomicAdd(&count, 1) : MOST;
      if (at < MOST) logits[at] = logit, found[at] = token;
    });
  __syncthreads();
  if (count == 0 || count > MOST) return;
  if (own < count) {
    place = 0;
    for (int i = 0; i < count; i++)
      place += (logits[i] > logits[own]) | ((logits[i] == logits[own]) & (found[i] < found[own]));
    ranked[place] = found[own];
    weights[place] = place == 0 ? 1 : expf((logits[own] - best) / choice.temperature);
  }
  __syncthreads();
  if (own == 0) tokens[blockIdx.x] = ranked[draw(weights, count, choice)];
}
