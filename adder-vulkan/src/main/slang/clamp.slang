// Bounds and activates rows, as Step.Clamp says. A workgroup owns one row.
#include "activations.slang"

struct Job {
  CLAMP_JOB_FIELDS;
};
PARAMETERS(Job);

KERNEL {
  uint input = job.input.place(group.x, 0), output = job.output.place(group.x, 0);
  for (uint i = local; i < ceilDiv(job.output.width, 32) * 32; i += THREADS) {
    float x = clamp(arena.Load<float>(input + 4 * i), job.low, job.high);
    arena.Store<float>(output + 4 * i, i < job.output.width ? activate(job.activation, x) : 0);
  }
}
