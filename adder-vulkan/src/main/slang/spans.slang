// Attention over grids, in FP32. Each row holds all heads' queries, then their keys, then their
// values. A thread owns one query of one head, which it replaces by its result, and a workgroup
// shares the keys and values of TILE rows at a time.
#include "common.slang"

struct Job {
  SPANS_JOB_FIELDS;
};
PARAMETERS(Job);

static const uint FOURS = 16, TILE = 16;

groupshared float4 tile[TILE * 2 * FOURS];

KERNEL {
  uint query = group.x * THREADS + local, part = job.packed.width / 3 * 4,
       head = 16 * FOURS * group.y,
       own = job.packed.place(group.z * job.queries + min(query, job.queries - 1), 0) + head,
       keys = job.keysAt + group.z * job.keys * job.packed.stride + part + head;
  float4 q[FOURS], sums[FOURS];
  EACH(i, FOURS) {
    q[i] = loadFour(own + 16 * i) / 8;
    sums[i] = 0;
  }
  float peak = LOWEST, weights = 0;
  for (uint first = 0; first < job.keys; first += TILE) {
    sync();
    EACH(i, TILE * 2 * FOURS / THREADS) {
      uint index = i * THREADS + local;
      tile[index] =
          loadFour(keys + min(first + index / (2 * FOURS), job.keys - 1) * job.packed.stride +
                   index / FOURS % 2 * part + 16 * (index % FOURS));
    }
    sync();
    for (uint key = 0; key < min(TILE, job.keys - first); key++) {
      float4 products = 0;
      EACH(i, FOURS) products += q[i] * tile[2 * FOURS * key + i];
      float score = total(products);
      if (score > peak) {
        float shrink = exp(max(peak - score, -100));
        EACH(i, FOURS) sums[i] *= shrink;
        weights *= shrink;
        peak = score;
      }
      float weight = exp(score - peak);
      weights += weight;
      EACH(i, FOURS) sums[i] += weight * tile[2 * FOURS * key + FOURS + i];
    }
  }
  if (query >= job.queries) return;
  EACH(i, FOURS) storeFour(own + 16 * i, sums[i] / weights);
}
