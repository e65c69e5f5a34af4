// Adds up the splits of cooperative.slang in order, and finishes its product.
#include "ending.slang"
#include "formats.slang"

struct Job {
  PRODUCT_JOB_FIELDS;
};
PARAMETERS(Job);

KERNEL {
  uint four = group.x * THREADS + local, panel = four / 2 << GATED;
  if (panel >= job.matrix.panels) return;
  float4 sum = 0, factor = GATED != 0 ? 0 : 1;
  [loop] for (uint first = 0; first < job.splits; first += 4) {
    float4 sums[4], factors[4];
    EACH(i, 4) {
      uint at =
          job.partials +
          32 * ((min(first + i, job.splits - 1) * job.rows + group.y) * job.matrix.panels + panel) +
          16 * (four % 2);
      sums[i] = loadFour(at);
      factors[i] = GATED != 0 ? loadFour(at + 32) : 0;
    }
    EACH(i, 4) {
      if (first + i < job.splits) {
        sum += sums[i];
        factor += factors[i];
      }
    }
  }
  job.ending.finish(group.y, 4 * four, sum, factor, 0);
}
