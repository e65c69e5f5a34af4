// What a product does with its sums. In a gated matrix, panels of the gate and of up alternate.
#pragma once
#include "common.slang"

CONSTANT(12, GATED);
CONSTANT(13, ACTIVATION);
CONSTANT(14, ACCUMULATE);
CONSTANT(15, GROUPED);  // zero, or for experts one more than the activation of their ups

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
  if (kind == SIGMOID) return timesSigmoid(1, x);
  if (kind == TANH) return timesSigmoid(2, 2 * x) - 1;
  if (kind == LIMITED_SILU) return timesSigmoid(min(x, 7), 1.702 * min(x, 7));
  if (kind == LIMITED_PLUS_ONE) return clamp(x, -7, 7) + 1;
  float tail = normalTail(abs(x));
  return x * (x < 0 ? tail : 1 - tail);
}

// For experts, each workgroup takes a group of rows that route.slang or sort.slang has listed. The
// matrix is a part of the stack of all experts, from its `firstPanel` on.
struct Grouping {
  GROUPING_FIELDS;
};

// The rows that a workgroup takes, and the panels of the matrix that they are multiplied by.
struct Span {
  uint first, end, source, base, panels, biasShift;

  [ForceInline] __init(Grouping grouping, uint index, uint side, uint rows, uint allPanels) {
    first = source = index * side;
    end = rows;
    base = biasShift = 0;
    panels = allPanels;
    if (GROUPED != 0) {
      uint4 group = arena.LoadAligned<uint4>(grouping.groups + 16 * index);
      panels = grouping.expertPanels;
      base = group.x * panels - grouping.firstPanel;
      biasShift = 32 * group.x * panels >> GATED;
      first = group.y;
      end = base < allPanels ? group.z : 0;
      source = group.w;
    }
  }

  bool isEmpty() {
    return GROUPED != 0 && first >= end;
  }
};

struct Ending {
  ENDING_FIELDS;

  void finish(uint row, uint column, float sum, float factor, uint biasShift) {
    if (bias != 0) sum += vectors.Load<float>(bias + biasShift + 4 * column);
    if (GROUPED * GATED != 0) {
      if (factorBias != 0) factor += vectors.Load<float>(factorBias + biasShift + 4 * column);
      factor = activate(GROUPED - 1, factor);
    }
    float y = activate(ACTIVATION, sum) * scale * factor;
    uint at = output.place(row, column);
    arena.Store<float>(at, ACCUMULATE != 0 ? y + arena.Load<float>(at) : y);
  }

  void finish(uint row, uint column, float4 sum, float4 factor, uint biasShift) {
    if (bias != 0) sum += vectorFour(bias + biasShift + 4 * column);
    if (GROUPED * GATED != 0) {
      if (factorBias != 0) factor += vectorFour(factorBias + biasShift + 4 * column);
      UNROLLED(i, 4) factor[i] = activate(GROUPED - 1, factor[i]);
    }
    UNROLLED(i, 4) sum[i] = activate(ACTIVATION, sum[i]);
    float4 y = sum * scale * factor;
    uint at = output.place(row, column);
    storeFour(at, ACCUMULATE != 0 ? y + loadFour(at) : y);
  }
};
