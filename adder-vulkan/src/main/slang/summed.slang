// The sum of a value from each of a workgroup's threads, in a fixed order.
#pragma once
#include "common.slang"

groupshared float partials[THREADS];

float summed(uint thread, float value) {
  sync();
  partials[thread] = value;
  sync();
  if (thread < 8) {
    for (uint i = thread + 8; i < THREADS; i += 8) value += partials[i];
    partials[thread] = value;
  }
  sync();
  float sum = 0;
  UNROLLED(i, 8) sum += partials[i];
  return sum;
}
