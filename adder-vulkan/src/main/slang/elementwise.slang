// Changes rows in place, as Step.Elementwise says. A workgroup owns one run of a row.
#include "summed.slang"

struct Job {
  ELEMENTWISE_JOB_FIELDS;
};
PARAMETERS(Job);

KERNEL {
  uint input = job.input.place(group.x, job.from + group.y * job.run),
       output = job.output.place(group.x, group.y * job.run);
  float squares = 0;
  for (uint i = local; job.norm.weight != 0 && i < job.run; i += THREADS) {
    float x = arena.Load<float>(input + 4 * i);
    squares += x * x;
  }
  float factor = job.norm.weight == 0 ? 1 : job.norm.factor(summed(local, squares), job.run);
  for (uint i = local; i < job.run; i += THREADS) {
    float x = arena.Load<float>(input + (job.input.width == 1 ? 0 : 4 * i)),
          y = arena.Load<float>(output + 4 * i);
    if (job.onlyNormalises != 0) {
      arena.Store<float>(
          output + 4 * i,
          x * factor * vectors.Load<float>(job.norm.weight + 4 * (group.y * job.run + i)));
      continue;
    }
    arena.Store<float>(
        output + 4 * i,
        job.norm.weight == 0
            ? y * x
            : (y + x * factor * vectors.Load<float>(job.norm.weight + 4 * i)) * job.scale);
  }
}
