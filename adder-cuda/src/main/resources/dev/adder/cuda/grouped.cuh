// A mixture of experts for many rows. A pair is a row with one of its experts. Pairs are put in
// order of their experts and cut into groups that batched.cuh multiplies. Their order within an
// expert varies from run to run, but changes no sum.
#pragma once
#include "batched.cuh"
#include "route.cuh"

struct Group {
  GROUP_FIELDS;
};

// One warp for each row.
extern "C" __global__ void route(const float* all, const float* preferences, const float* gains,
                                 Pick* picks) {
  using Choice = Router<EXPERTS, USED, SIGMOIDS, RENORMALISED, ROUTING_GROUPS, USED_GROUPS>;
  float scores[Choice::OWN];
  let_next_start(), await_previous();
  UNROLL for (int i = 0; i < Choice::OWN; i++) scores[i] =
      all[blockIdx.x * round_up(EXPERTS, 32) + 32 * i + lane_id()];
  Pick pick = Choice(preferences).route(scores, gains);
  if (lane_id() < USED) picks[blockIdx.x * USED + lane_id()] = pick;
}

// One block. Groups past the last are empty.
extern "C" __global__ void __launch_bounds__(1024)
    sort_pairs(const Pick* picks, int pairs, int* places, Group* groups, int most_groups) {
  __shared__ int counts[EXPERTS], starts[EXPERTS];
  int own = threadIdx.x, first = 0, group = 0;
  let_next_start(), await_previous();
  if (own < EXPERTS) counts[own] = 0;
  for (int i = own; i < most_groups; i += 1024) groups[i] = {};
  __syncthreads();
  for (int i = own; i < pairs; i += 1024) places[i] = atomicAdd(counts + picks[i].expert, 1);
  __syncthreads();
  if (own < EXPERTS) {
    for (int i = 0; i < own; i++) first += counts[i], group += ceil_div(counts[i], BLOCK_TOKENS);
    starts[own] = first;
    for (int at = 0; at < counts[own]; at += BLOCK_TOKENS)
      groups[group++] = {own, first + at, first + counts[own]};
  }
  __syncthreads();
  for (int i = own; i < pairs; i += 1024) places[i] += starts[picks[i].expert];
}

// One block for each pair.
extern "C" __global__ void spread(const uint4* normed, const int* places, uint4* inputs,
                                  int width) {
  uint64_t eights = round_up(width, 32) / 8;
  await_previous(), let_next_start();
  for (int i = threadIdx.x; i < eights; i += blockDim.x)
    inputs[places[blockIdx.x] * eights + i] = normed[blockIdx.x / USED * eights + i];
}

// With ups, the results are gated halves; without, FP32 sums. Experts are `stride` rows apart.
template <int F>
INLINE void multiply_group(const uint8_t* matrix, const uint8_t* ups, const float* biases,
                           const float* up_biases, const Group* groups, const uint16_t* inputs,
                           void* out, int columns, int stride) {
  // The groups are there, since `spread` waits for them before it lets the next kernel start.
  Group group = groups[blockIdx.y];
  if (group.first == group.end) return let_next_start(), await_previous();
  bool paired = ups;
  int first = blockIdx.x * (paired ? BATCHED_ROWS / 2 : BATCHED_ROWS), base = group.expert * stride,
      count = min(BLOCK_TOKENS, group.end - group.first);
  Batched<F>().run(paired && lane_id() >= 16 ? ups : matrix, base + stride,
                   base + first + own_row(paired), columns,
                   inputs + (uint64_t)group.first * round_up(columns, 32), count, 0, 1, paired);
  each_sum(count, paired, [&](int token, int row, float4 x, float4 up) {
    if (first + row >= stride) return;
    auto biased = [&](float4 sum, const float* all) {
      float4 bias = biases ? *(const float4*)(all + base + first + row) : float4{};
      return float4{sum.x + bias.x, sum.y + bias.y, sum.z + bias.z, sum.w + bias.w};
    };
    auto gated = [](float gate, float up) {
      return activate(EXPERT_ACTIVATION, gate) * activate(UP_ACTIVATION, up);
    };
    uint64_t quad = ((uint64_t)(group.first + token) * stride + first + row) / 4;
    x = biased(x, biases);
    if (paired) {
      up = biased(up, up_biases);
      ((uint2*)out)[quad] = {pack_half(gated(x.x, up.x), gated(x.y, up.y)),
                             pack_half(gated(x.z, up.z), gated(x.w, up.w))};
    } else {
      ((float4*)out)[quad] = x;
    }
  });
}

#define GROUPED(F)                                                                            \
  extern "C" __global__ void __launch_bounds__(BATCHED_THREADS, BATCHED_BLOCKS) grouped_##F(  \
      const uint8_t* matrix, const uint8_t* ups, const float* biases, const float* up_biases, \
      const Group* groups, const uint16_t* inputs, void* out, int columns, int stride) {      \
    multiply_group<F>(matrix, ups, biases, up_biases, groups, inputs, out, columns, stride);  \
  }

// One block for each row, which adds its experts' results in the order of their ranks.
extern "C" __global__ void join(const float4* results, const Pick* picks, const int* places,
                                float4* out, int width, int accumulates) {
  uint64_t quads = round_up(width, 32) / 4;
  let_next_start(), await_previous();
  for (int i = threadIdx.x; i < quads; i += blockDim.x) {
    float4 sum = accumulates ? out[blockIdx.x * quads + i] : float4{};
    UNROLL for (int rank = 0; rank < USED; rank++) {
      float weight = picks[blockIdx.x * USED + rank].weight;
      float4 x = results[places[blockIdx.x * USED + rank] * quads + i];
      sum = {sum.x + weight * x.x, sum.y + weight * x.y, sum.z + weight * x.z,
             sum.w + weight * x.w};
    }
    out[blockIdx.x * quads + i] = sum;
  }
}
