// Stores or adds a picture's values, as Step.Inject says. A workgroup owns one row.
#include "common.slang"

BINDING(0) ByteAddressBuffer staging;

struct Job {
  INJECT_JOB_FIELDS;
};
PARAMETERS(Job);

KERNEL {
  uint given = job.given.place(group.x, 0), output = job.output.place(group.x, 0);
  if (staging.Load<float>(given + 4 * job.output.width) == 0) return;
  for (uint i = local; i < job.output.width; i += THREADS) {
    float x = staging.Load<float>(given + 4 * i);
    arena.Store<float>(output + 4 * i, job.adds != 0 ? x + arena.Load<float>(output + 4 * i) : x);
  }
}
