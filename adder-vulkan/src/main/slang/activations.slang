// The functions of Activation.java.
#pragma once
#include "common.slang"

// The exponent is clamped so that neither it nor the division can overflow.
float timesSigmoid(float x, float argument) { return x / (1 + exp(min(-argument, 80))); }

// Abramowitz and Stegun's formula 26.2.17.
float normalTail(float x) {
  float t = 1 / (1 + 0.2316419 * x);
  return exp(max(-x * x / 2, -80)) * 0.398942280 * t *
         (0.319381530 +
          t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
}

float activate(uint kind, float x) {
  if (kind == IDENTITY) return x;
  if (kind == SILU) return timesSigmoid(x, x);
  if (kind == GELU_TANH) return timesSigmoid(x, x * (1.59576912 + 0.0713548163 * x * x));
  if (kind == RELU) return max(x, 0);
  if (kind == SQUARED_RELU) return max(x, 0) * x;
  if (kind == SIGMOID) return timesSigmoid(1, x);
  if (kind == TANH) return timesSigmoid(2, 2 * x) - 1;
  if (kind == LIMITED_SILU) return timesSigmoid(min(x, 7), 1.702 * min(x, 7));
  if (kind == LIMITED_PLUS_ONE) return clamp(x, -7, 7) + 1;
  float tail = normalTail(abs(x));
  return x * (x < 0 ? tail : 1 - tail);
}
