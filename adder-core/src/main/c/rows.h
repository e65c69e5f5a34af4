// The cheap work around the matrix products: norms, activations and rotary embeddings.
#pragma once
#include "simd.h"

static void normalise(const float* x, word width, const float* weight, const float* bias,
                      float epsilon, int centred, float* out) {
  word whole = width / LANES * LANES;
  float mean = 0;
  if (centred) {
    vfloat sums = {0};
    for (word i = 0; i < whole; i += LANES) sums += load(x + i);
    mean = sum_lanes(sums);
    for (word i = whole; i < width; i++) mean += x[i];
    mean /= (float)width;
  }
  vfloat squares = {0};
  for (word i = 0; i < whole; i += LANES)
    squares = fused(load(x + i) - mean, load(x + i) - mean, squares);
  float square = sum_lanes(squares);
  for (word i = whole; i < width; i++) square += (x[i] - mean) * (x[i] - mean);
  float factor = 1 / __builtin_sqrtf(square / (float)width + epsilon);
  for (word i = 0; i < whole; i += LANES) {
    vfloat y = (load(x + i) - mean) * factor * load(weight + i);
    store(out + i, bias ? y + load(bias + i) : y);
  }
  for (word i = whole; i < width; i++)
    out[i] = (x[i] - mean) * factor * weight[i] + (bias ? bias[i] : 0);
}

INLINE vfloat activate(activation kind, vfloat x) {
  if (kind == IDENTITY) return x;
  if (kind == RELU) return maximum(splat(0), x);
  if (kind == SQUARED_RELU) return maximum(splat(0), x) * x;
  if (kind == SIGMOID) return 1 / (1 + exponential(-x));
  if (kind == TANH) return 2 / (1 + exponential(-2 * x)) - 1;
  if (kind >= LIMITED_SILU) {
    x = -maximum(splat(-7), -x);
    return kind == LIMITED_SILU ? x / (1 + exponential(-1.702f * x)) : maximum(splat(-7), x) + 1;
  }
  if (kind == GELU) {
    // Abramowitz and Stegun's formula 7.1.28, which needs no exponential, gives the normal tail
    // within 2e-7.
    static const float terms[] = {0.0002765672f, 0.0001520143f, 0.0092705272f,
                                  0.0422820123f, 0.0705230784f, 1};
    vfloat size = maximum(x, -x), u = size * 0.70710678f, power = splat(0.0000430638f);
    UNROLL for (int i = 0; i < 6; i++) power = fused(power, u, splat(terms[i]));
    UNROLL for (int i = 0; i < 4; i++) power *= power;
    return fused(size / power, splat(-0.5f), maximum(splat(0), x));
  }
  // tanh(u) = 2 sigmoid(2u) - 1, so both are x times a sigmoid.
  vfloat u = kind == SILU ? x : x * fused(x * x, splat(0.0713548163f), splat(1.59576912f));
  return x / (1 + exponential(-u));
}

// Writes a whole panel's width; rows of activations are padded to allow it.
INLINE void finish_rows(const float* sums, const float* factors, const float* bias, activation kind,
                        float scale, int accumulate, float* out, word stride, word tokens) {
  for (word token = 0; token < tokens; token++, out += stride) {
    __builtin_prefetch(out + 8 * stride, 1);
    __builtin_prefetch(out + 8 * stride + PANEL / 2, 1);
    UNROLL for (int i = 0; i < PANEL; i += LANES) {
      vfloat y = load(sums + token * PANEL + i);
      y = activate(kind, bias ? y + load(bias + i) : y) * scale;
      if (factors) y *= load(factors + token * PANEL + i);
      store(out + i, accumulate ? load(out + i) + y : y);
    }
  }
}

static void finish_panel(const float* sums, const float* factors, const float* bias,
                         activation kind, float scale, int accumulate, float* out, word stride,
                         word tokens) {
  // With a constant activation, a row's vectors overlap their long chains.
  if (kind == GELU)
    finish_rows(sums, factors, bias, GELU, scale, accumulate, out, stride, tokens);
  else
    finish_rows(sums, factors, bias, kind, scale, accumulate, out, stride, tokens);
}

static void elementwise(const float* input, word step, float* out, word width, int adds,
                        float scale) {
  word i = 0;
  for (; i + LANES <= width; i += LANES) {
    vfloat x = step ? load(input + i) : splat(*input);
    store(out + i, (adds ? load(out + i) + x : load(out + i) * x) * scale);
  }
  for (; i < width; i++)
    out[i] = (adds ? out[i] + input[i * step] : out[i] * input[i * step]) * scale;
}

// `turns` holds each pair's cosine, then each pair's sine.
static void rotate_head(float* head, const float* turns, word pairs, int interleaved) {
  word i = 0;
  for (; !interleaved && i + LANES <= pairs; i += LANES) {
    vfloat a = load(head + i), b = load(head + pairs + i);
    vfloat cosine = load(turns + i), sine = load(turns + pairs + i);
    store(head + i, a * cosine - b * sine);
    store(head + pairs + i, b * cosine + a * sine);
  }
  for (; i < pairs; i++) {
    float *first = head + (interleaved ? 2 * i : i), *second = first + (interleaved ? 1 : pairs);
    float a = *first, b = *second;
    *first = a * turns[i] - b * turns[pairs + i];
    *second = b * turns[i] + a * turns[pairs + i];
  }
}
