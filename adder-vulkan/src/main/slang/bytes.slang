// Sixteen values as signed bytes, for integer dot products.
#pragma once
#include "common.slang"

struct Bytes {
  uint4 levels;
  float2 range;  // the scale, and then the sum of inputs or the bias of weights

  __init(uint4 levels, float2 range) {
    this.levels = levels;
    this.range = range;
  }

  __init(float4 x[4]) {
    float scale = largest(max(max(abs(x[0]), abs(x[1])), max(abs(x[2]), abs(x[3])))) / 127;
    float inverse = scale > 1e-30 ? 1 / scale : 0, sum = 0;
    UNROLLED(i, 4) {
      float4 rounded = round(x[i] * inverse);
      levels[i] = toBytes(int4(rounded));
      sum += total(rounded);
    }
    range = float2(scale, sum * scale);
  }
};

// A staged row holds the levels of all its runs, and then their ranges.
uint rangeAt(uint rowAt, uint runs, uint run) { return rowAt + 16 * runs + 8 * run; }
