// Reads a buffer and does nothing else, to measure the device's bandwidth.
#include "common.slang"

BINDING(0) ByteAddressBuffer slab;

struct Job {
  READ_JOB_FIELDS;
};
PARAMETERS(Job);

KERNEL {
  uint4 mixed = 0;
  UNROLLED(i, 16)
    mixed ^=
        slab.LoadAligned<uint4>(16 * min((group.x * 16 + i) * THREADS + local, job.pieces - 1));
  // The compiler must not know that the result is unwanted. No offset of zero is ever read.
  if (all(mixed == uint4(1, 2, 3, 4))) arena.Store(0, local);
}
