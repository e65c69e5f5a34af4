// Step.HeadLinear. A workgroup takes one head of a row, and a thread some of its outputs.
#include "common.slang"

struct Job {
  BY_HEAD_JOB_FIELDS;
};
PARAMETERS(Job);

groupshared float head[MAX_HEAD];

KERNEL {
  uint size = job.leading + job.inputs,
       output = job.output.place(group.y, group.x * (job.kept + job.outputs));
  for (uint i = local; i < size; i += THREADS) {
    head[i] = arena.Load<float>(job.input.place(group.y, group.x * size + i));
    if (i < job.kept) arena.Store<float>(output + 4 * i, head[i]);
  }
  sync();
  for (uint column = local; column < job.outputs; column += THREADS) {
    float sum = 0;
    for (uint i = 0; i < job.inputs; i++)
      sum += head[job.leading + i] *
             vectors.Load<float>(job.weights +
                                 4 * ((group.x * job.inputs + i) * job.outputs + column));
    arena.Store<float>(output + 4 * (job.kept + column), sum);
  }
}
