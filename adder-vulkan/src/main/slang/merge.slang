// Adds up one head's splits in order, and undoes the rotation of a 4-bit cache.
#include "attention.slang"

static const uint TOGETHER = 8;

groupshared float head[MAX_HEAD];

KERNEL {
  uint row = group.y;
  for (uint d = local; d < HEAD; d += THREADS) {
    float peak = LOWEST, all = 0, sum = 0;
    for (uint first = 0; first < job.splits; first += TOGETHER) {
      float2 states[TOGETHER];
      float sums[TOGETHER], before = peak;
      UNROLLED(i, TOGETHER) {
        uint at = partialAt(row, group.x, min(first + i, job.splits - 1));
        states[i] = arena.LoadAligned<float2>(at + 4 * padded());
        sums[i] = arena.Load<float>(at + 4 * d);
      }
      UNROLLED(i, TOGETHER) peak = max(peak, states[i].x);
      all *= weightOf(before, peak);
      sum *= weightOf(before, peak);
      UNROLLED(i, TOGETHER) {
        float weight = first + i < job.splits ? weightOf(states[i].x, peak) : 0;
        all += weight * states[i].y;
        sum += weight * sums[i];
      }
    }
    head[d] = sum / (all + sunk(group.x, peak));
  }
  for (uint apart = 1; apart < mixedSpan(); apart *= 2) {
    sync();
    for (uint pair = local; pair < HEAD / 2; pair += THREADS) {
      uint d = pair + (pair & 0 - apart);
      float a = head[d], b = head[d + apart];
      head[d] = (a + b) * sqrt(0.5);
      head[d + apart] = (a - b) * sqrt(0.5);
    }
  }
  if (mixedSpan() > 1) sync();
  for (uint d = local; d < HEAD; d += THREADS)
    arena.Store<float>(job.output.place(row, group.x * HEAD + d), head[d]);
}
