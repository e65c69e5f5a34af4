// A run is 16 neighbouring weights or inputs, ready to multiply: signed bytes with DOTS, and
// otherwise FP32. The includer says how many runs shared memory holds.
#pragma once
#include "bytes.slang"
#include "formats.slang"

#ifdef DOTS
typealias Run = Bytes;

groupshared uint4 sharedLevels[SHARED_RUNS];
groupshared float2 sharedRanges[SHARED_RUNS];

Run runOf(float4 x[4]) { return Bytes(x); }

Run runOf(Unit unit, uint part, uint row) {
  return Bytes(uint4(unit.codes(4 * part), unit.codes(4 * part + 1), unit.codes(4 * part + 2),
                     unit.codes(4 * part + 3)),
               unit.range(part, row));
}

void share(uint index, Run run) {
  sharedLevels[index] = run.levels;
  sharedRanges[index] = run.range;
}

Run sharedRun(uint index) { return Bytes(sharedLevels[index], sharedRanges[index]); }

float addProduct(float sum, Run weights, Run inputs) {
  int levels = 0;
  EACH(i, 4) levels = dot4add_i8packed(weights.levels[i], inputs.levels[i], levels);
  return sum + levels * (weights.range.x * inputs.range.x) + weights.range.y * inputs.range.y;
}
#else
struct Run {
  float4 values[4];
};

groupshared float4 sharedValues[4][SHARED_RUNS];

Run runOf(float4 x[4]) { return Run(x); }

Run runOf(Unit unit, uint part, uint row) {
  Run run;
  EACH(i, 4) run.values[i] = unit.values(4 * part + i, row);
  return run;
}

void share(uint index, Run run) {
  EACH(i, 4) sharedValues[i][index] = run.values[i];
}

Run sharedRun(uint index) {
  Run run;
  EACH(i, 4) run.values[i] = sharedValues[i][index];
  return run;
}

float addProduct(float sum, Run weights, Run inputs) {
  EACH(i, 4)
    EACH(k, 4) sum += weights.values[i][k] * inputs.values[i][k];
  return sum;
}
#endif
