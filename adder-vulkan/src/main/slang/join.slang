// Adds up each row's results from its experts, in the order of their ranks.
#include "common.slang"

struct Job {
  JOIN_JOB_FIELDS;
};
PARAMETERS(Job);

KERNEL {
  uint row = group.y, column = 4 * (group.x * THREADS + local);
  if (column >= job.output.width) return;
  float4 sum = job.accumulates != 0 ? job.output.four(row, column) : float4(0);
  for (uint rank = 0; rank < job.used; rank++) {
    uint4 pair = arena.LoadAligned<uint4>(job.pairs + 16 * (row * job.used + rank));
    sum += asfloat(pair.y) * job.results.four(pair.z, column);
  }
  storeFour(job.output.place(row, column), sum);
}
