// What a product does with its sums. In a gated matrix, panels of the gate and of up alternate.
#pragma once
#include "common.slang"

CONSTANT(12, GATED);
CONSTANT(13, ACTIVATION);
CONSTANT(14, ACCUMULATE);

static const uint SILU = 1, GELU_TANH = 2, GELU = 3, RELU = 4;

// The exponent is clamped so that neither it nor the division can overflow.
float timesSigmoid(float x, float argument) { return x / (1 + exp(min(-argument, 80))); }

// Abramowitz and Stegun's formula 26.2.17.
float normalTail(float x) {
  float t = 1 / (1 + 0.2316419 * x);
  return exp(max(-x * x / 2, -80)) * 0.398942280 * t *
         (0.319381530 +
          t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
}

float activate(float x) {
  if (ACTIVATION == 0) return x;
  if (ACTIVATION == SILU) return timesSigmoid(x, x);
  if (ACTIVATION == GELU_TANH) return timesSigmoid(x, x * (1.59576912 + 0.0713548163 * x * x));
  if (ACTIVATION == RELU) return max(x, 0);
  float tail = normalTail(abs(x));
  return x * (x < 0 ? tail : 1 - tail);
}

struct Ending {
  Rows output;
  uint bias;
  float scale;

  void finish(uint row, uint column, float sum, float factor) {
    if (bias != 0) sum += vectors.Load<float>(bias + 4 * column);
    float y = activate(sum) * scale * factor;
    uint at = output.place(row, column);
    arena.Store<float>(at, ACCUMULATE != 0 ? y + arena.Load<float>(at) : y);
  }

  void finish(uint row, uint column, float4 sum, float4 factor) {
    if (bias != 0) sum += vectorFour(bias + 4 * column);
    UNROLLED(i, 4) sum[i] = activate(sum[i]);
    float4 y = sum * scale * factor;
    uint at = output.place(row, column);
    storeFour(at, ACCUMULATE != 0 ? y + loadFour(at) : y);
  }
};
