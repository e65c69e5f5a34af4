// A mixture of experts for many rows. A pair is a row with one of its experts. Pairs are put in
// order of their experts and cut into groups that narrow.cuh multiplies. Their order within an
// expert varies from run to run, but changes no sum.
#pragma once
#include "narrow.cuh"
#include "route.cuh"

struct Group {
  GROUP_FIELDS;
};

// One warp for each row.
extern "C" __global__ void route(const float* all, const float* preferences, const float* gains,
                                 Pick* picks) {
  using Choice = Router<EXPERTS, USED, SIGMOIDS, RENORMALISED>;
  float scores[Choice::OWN];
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
  if (own < EXPERTS) counts[own] = 0;
  for (int i = own; i < most_groups; i += 1024) groups[i] = {};
  __syncthreads();
  for (int i = own; i < pairs; i += 1024) places[i] = atomicAdd(counts + picks[i].expert, 1);
  __syncthreads();
  if (own < EXPERTS) {
    for (int i = 0; i < own; i++) first += counts[i], group += ceil_div(counts[i], NARROW_TOKENS);
    starts[own] = first;
    for (int at = 0; at < counts[own]; at += NARROW_TOKENS)
      groups[group++] = {own, first + at, first + counts[own]};
  }
  __syncthreads();
  for (int i = own; i < pairs; i += 1024) places[i] += starts[picks[i].expert];
}

// One block for each pair.
extern "C" __global__ void spread(const uint4* normed, const int* places, uint4* inputs,
                                  int width) {
  uint64_t eights = round_up(width, 32) / 8;
  for (int i = threadIdx.x; i < eights; i += blockDim.x)
    inputs[places[blockIdx.x] * eights + i] = normed[blockIdx.x / USED * eights + i];
}

// With ups, the results are gated halves; without, FP32 sums. Experts are `stride` rows apart.
template <int F>
INLINE void multiply_group(const uint8_t* matrix, const uint8_t* ups, const float* biases,
                           const float* up_biases, const Group* groups, const uint16_t* inputs,
                           void* out, int columns, int stride) {
  Group group = groups[blockIdx.y];
  if (group.first == group.end) return;
  Narrow<F> block;
  int own = (blockIdx.x * NARROW_ROWS + 4 * block.warp * PANEL) / (ups ? 2 : 1),
      base = group.expert * stride;
  auto row_of = [&](int p) { return own + (ups ? p / 2 : p) * PANEL; };
  UNROLL for (int p = 0; p < 4; p++)
      block.aim(p, ups && p % 2 ? ups : matrix, base + stride, base + row_of(p), columns);
  block.run(inputs, columns, group.first, group.end, 0, 1);
  if (own >= stride) return;
  float bias[4];
  UNROLL for (int p = 0; p < 4; p++) bias[p] =
      biases ? (ups && p % 2 ? up_biases : biases)[base + row_of(p) + block.lane / 4] : 0;
  block.each_token([&](uint64_t pair, auto sum) {
    UNROLL for (int p = 0; p < 4; p++) {
      uint64_t at = pair * stride + row_of(p) + block.lane / 4;
      if (!ups)
        ((float*)out)[at] = sum(p) + bias[p];
      else if (p % 2 == 0)
        ((uint16_t*)out)[at] = to_half(activate(EXPERT_ACTIVATION, sum(p) + bias[p]) *
                                       activate(UP_ACTIVATION, sum(p | 1) + bias[p | 1]));
    }
  });
}

#define GROUPED(F)                                                                            \
  extern "C" __global__ void __launch_bounds__(128, 2) grouped_##F(                           \
      const uint8_t* matrix, const uint8_t* ups, const float* biases, const float* up_biases, \
      const Group* groups, const uint16_t* inputs, void* out, int columns, int stride) {      \
    multiply_group<F>(matrix, ups, biases, up_biases, groups, inputs, out, columns, stride);  \
  }

// One block for each row, which adds its experts' results in the order of their ranks.
extern "C" __global__ void join(const float4* results, const Pick* picks, const int* places,
                                float4* out, int width, int accumulates) {
  uint64_t quads = round_up(width, 32) / 4;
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
