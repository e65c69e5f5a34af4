// The second half of each row's adapter, as Step.Expand says. A thread takes four outputs of some
// rows, and the third axis is the target.
#include "activations.slang"

CONSTANT(1, RANK);
CONSTANT(2, GATED);
CONSTANT(3, ACTIVATION);

struct Target {
  TARGET_FIELDS;
};

struct Job {
  EXPAND_JOB_FIELDS;
};
PARAMETERS(Job);

float4 adapted(Target target, uint nth, uint row, uint column) {
  uint adapter = arena.Load(job.adapters + 4 * row), stride = 128 * ceilDiv(target.sums.width, 32);
  uint up = target.up + (max(adapter, 1) - 1) * RANK * stride + 4 * column;
  float4 before = loadFour(target.sums.place(row, column)), added = 0;
  UNROLLED(r, RANK / 4) {
    float4 shrunk = loadFour(job.shrunk.place(row, nth * RANK + 4 * r));
    EACH(i, 4) added += shrunk[i] * vectorFour(up + (4 * r + i) * stride);
  }
  return adapter == 0 ? before : before + added;
}

KERNEL {
  Target own = group.z == 0 ? job.a : group.z == 1 ? job.b : job.c;
  uint column = 4 * (group.x * THREADS + local);
  if (column >= own.sums.width) return;
  [loop] for (uint row = group.y * job.together; row < min(job.rows, (group.y + 1) * job.together);
              row++) {
    float4 y = adapted(own, group.z, row, column),
           factor = GATED != 0 ? adapted(job.b, 1, row, column) : float4(1);
    EACH(i, 4) y[i] = activate(ACTIVATION, y[i]);
    storeFour(own.sums.place(row, column), y * job.scale * factor);
  }
}
