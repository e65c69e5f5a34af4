// Normalises rows, or picks some out, and writes them in the form that the next kernel takes.
// A workgroup owns a row, and a thread 16 of its values at a time.
#include "bytes.slang"
#include "summed.slang"

CONSTANT(1, FORM);

struct Job {
  STAGE_JOB_FIELDS;
};
PARAMETERS(Job);

void write(uint rowAt, uint runs, uint run, float4 x[4]) {
  if (FORM == FLOATS) {
    UNROLLED(i, 4) storeFour(rowAt + 64 * run + 16 * i, x[i]);
  } else if (FORM != BYTES) {
    if (FORM == SHUFFLED_HALVES)
      UNROLLED(i, 4) x[i] = x[i].xzyw;
    UNROLLED(i, 2)
      arena.Store<uint4>(rowAt + 32 * run + 16 * i,
                         toHalves(x[2 * i], x[2 * i + 1], FORM == BF16_HALVES), 16);
  } else {
    Bytes bytes = Bytes(x);
    arena.Store<uint4>(rowAt + 16 * run, bytes.levels, 16);
    arena.Store<float2>(rangeAt(rowAt, runs, run), bytes.range, 8);
  }
}

KERNEL {
  uint row = job.picks == 0 ? group.x : arena.Load(job.picks + 4 * group.x),
       width = job.input.width;
  float mean = 0, squares = 0, factor = 1;
  if (job.norm.centred != 0) {
    for (uint column = 4 * local; column < width; column += 4 * THREADS)
      mean += total(job.input.four(row, column));
    mean = summed(local, mean) / width;
  }
  if (job.norm.weight != 0) {
    for (uint column = 4 * local; column < width; column += 4 * THREADS) {
      float4 x = job.input.masked(column, job.input.four(row, column) - mean);
      squares += dot(x, x);
    }
    factor = job.norm.factor(summed(local, squares), width);
  }
  uint runs = 2 * ceilDiv(width, 32);
  for (uint run = local; run < runs; run += THREADS) {
    float4 x[4];
    UNROLLED(i, 4) x[i] = job.input.four(row, 16 * run + 4 * i);
    if (job.norm.weight != 0) {
      UNROLLED(i, 4) x[i] = job.norm.finish((x[i] - mean) * factor, 16 * run + 4 * i);
    }
    write(job.output.place(group.x, 0), runs, run, x);
  }
}
