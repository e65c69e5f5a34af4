// A short convolution, as Step.Convolve says. A thread owns four channels of a row.
#include "carried.slang"

struct Job {
  CONVOLVE_JOB_FIELDS;
};
PARAMETERS(Job);

uint stateAt(uint state, uint position, uint column) {
  return 4 * ((state * (job.length - 1) + position) * job.input.width + column);
}

KERNEL {
  uint row = group.y, column = 4 * (group.x * THREADS + local);
  if (column >= job.input.width) return;
  Carried own = Carried(job.carried, row);
  float4 sum = vectorFour(job.taps + 4 * (job.length * job.input.width + column));
  for (uint tap = 0; tap < job.length; tap++) {
    uint back = job.length - 1 - tap;
    float4 x = 0;
    if (back <= row - own.first) {
      x = job.input.four(row - back, column);
      if (job.before.at != 0) x *= job.before.four(row - back, column);
    } else if (own.before != NO_STATE) {
      x = states.LoadAligned<float4>(stateAt(own.before, tap + row - own.first, column));
    }
    sum += x * vectorFour(job.taps + 4 * (tap * job.input.width + column));
    if (tap > 0 && own.after != NO_STATE)
      states.Store<float4>(stateAt(own.after, tap - 1, column), x, 16);
  }
  if (job.activates != 0) sum /= 1 + exp(min(-sum, 80));
  if (job.after.at != 0) sum *= job.after.four(row, column);
  storeFour(job.output.place(row, column), sum);
}
