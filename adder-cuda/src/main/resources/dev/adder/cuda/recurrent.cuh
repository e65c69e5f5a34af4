// Convolutions and delta rules for many rows, between the kernels of prefill.cu. No state is both
// read and written in one batch.
#pragma once
#include "delta.cuh"

struct Carried {
  CARRIED_FIELDS;
};

// One thread for each row and channel.
extern "C" __global__ void convolve(const uint16_t* in, const uint16_t* before,
                                    const uint16_t* after, const float* taps, const Carried* rows,
                                    uint16_t* out, int width, int length, int state,
                                    int activation) {
  int row = blockIdx.y, channel = blockIdx.x * blockDim.x + threadIdx.x,
      stride = round_up(width, 32);
  if (channel >= stride) return;
  Carried own = rows[row];
  uint64_t at = (uint64_t)row * stride + channel;
  float sum = channel < width ? taps[length * width + channel] : 0;
  for (int tap = 0; tap < length && channel < width; tap++) {
    int back = length - 1 - tap, missing = own.first - (row - back);
    float x = missing <= 0 ? from_half(in[at - back * stride]) *
                                 (before ? from_half(before[at - back * stride]) : 1)
              : own.before ? own.before[state + (length - 1 - missing) * width + channel]
                           : 0;
    sum += taps[tap * width + channel] * x;
    if (tap > 0 && own.after) own.after[state + (tap - 1) * width + channel] = x;
  }
  out[at] = to_half(activate(activation, sum) * (after ? from_half(after[at]) : 1));
}

#ifdef DELTA_SHAPE
// One block for each head and sequence. Its warps prepare eight positions at a time. With skips,
// the outputs are FP32.
extern "C" __global__ void __launch_bounds__(256)
    delta(const uint16_t* heads, const uint16_t* strengths, const uint16_t* decays,
          const uint16_t* gates, const float* rates, const float* biases, const float4* weights,
          const float* skips, const Carried* rows, uint16_t* out, int state, float epsilon) {
  using Head = DeltaHead<DELTA_SHAPE>;
  constexpr int TOGETHER = 8, SIZE = 4 * Head::QUADS, STRIDE = round_up(Head::WIDTH, 32),
                SCORES = round_up(Head::WIDTH / SIZE, 32);
  __shared__ Head::Sums sums[2];
  __shared__ Head::Position positions[TOGETHER];
  __shared__ float* kept[TOGETHER];
  int head = blockIdx.x, warp = threadIdx.x / 32, lane = lane_id();
  Carried sequence = rows[rows[blockIdx.y].first_of_nth];
  state += head * Head::CELLS;
  Head own;
  own.load(sequence.before ? sequence.before + state : nullptr);
  uint2 coming[4];
  uint16_t strength, decay;
  float* after;
  auto fetch = [&](int first) {
    uint64_t row = min(first + warp, sequence.end - 1);
    UNROLL for (int i = 0; i < 4; i++) {
      const uint16_t* from =
          i < 3 ? heads + row * round_up(Head::HEADS_WIDTH, 32) + Head::start(head, i)
                : gates + row * STRIDE + head * SIZE;
      coming[i] = Head::has_lane(i) ? ((const uint2*)from)[lane] : uint2{};
    }
    strength = strengths[row * SCORES + head], decay = decays[row * SCORES + head],
    after = rows[row].after;
  };
  auto four = [&](int i) {
    float2 low = unpack_half(coming[i].x), high = unpack_half(coming[i].y);
    return float4{low.x, low.y, high.x, high.y};
  };
  float4 weight = weights[lane % Head::QUADS];
  float rate = rates[head], bias = biases[head];
  fetch(sequence.first);
  for (int first = sequence.first; first < sequence.end; first += TOGETHER) {
    __syncthreads();
    positions[warp].prepare(four(0), four(1), four(2), four(3), weight, rate,
                            from_half(decay) + bias, skips ? skips[head] : from_half(strength));
    kept[warp] = after;
    fetch(first + TOGETHER);
    __syncthreads();
    for (int i = 0; i < min(TOGETHER, sequence.end - first); i++) {
      uint64_t row = first + i;
      own.advance(
          positions[i], sums[i % 2], epsilon, i, [] { __syncthreads(); },
          [&](float4 y) {
            auto put = [&](int quad, float4 x) {
              if (skips)
                ((float4*)out)[row * STRIDE / 4 + quad] = x;
              else
                ((uint2*)out)[row * STRIDE / 4 + quad] = {pack_half(x.x, x.y), pack_half(x.z, x.w)};
            };
            put(head * Head::QUADS + lane, y);
            if (head == 0 && Head::WIDTH + 4 * lane < STRIDE) put(Head::WIDTH / 4 + lane, {});
          });
      if (kept[i]) own.store(kept[i] + state);
    }
  }
}
#endif
