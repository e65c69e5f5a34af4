// Joins a gate and up that were multiplied apart, as when their formats differ.
#include "ending.slang"

struct Job {
  GATE_JOB_FIELDS;
};
PARAMETERS(Job);

KERNEL {
  uint column = 4 * (group.x * THREADS + local);
  if (column < job.ending.output.width)
    job.ending.finish(group.y, column, job.gate.four(group.y, column), job.up.four(group.y, column),
                      0);
}
