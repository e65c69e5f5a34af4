// The choice of a token for each of many rows.
#pragma once
#include "draw.cuh"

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
