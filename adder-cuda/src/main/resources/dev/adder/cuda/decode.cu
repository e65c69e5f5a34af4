// The megakernel: one cooperative launch, one block on each multiprocessor, runs a whole step for
// ROWS rows. DecodePlan.java puts the model's sizes and PHASE_KINDS, its distinct kinds of phase,
// before this text, and lists the phases in device memory. WARPS warps of each block compute;
// PRODUCERS more load weights ahead of them.
#include "adapt.cuh"
#include "elementwise.cuh"
#include "choose.cuh"
#include "experts.cuh"
#include "head_linear.cuh"
#include "recur.cuh"
#include "transfer.cuh"

// Each warp has its own copy of this phase's words and the next one's. The list has a spare entry.
static_assert(PHASE_WORDS == 32, "a word for each lane");
__shared__ __align__(16) uint32_t phase_words[WARPS + PRODUCERS][2][32];

INLINE const uint32_t* listed_word(int index) { return launch.phases + 32 * index + lane_id(); }

INLINE void load_weights(int warp) {
  Producer producer(warp - WARPS);
  Phase phase = {shared_address(phase_words[warp][0])};
  uint32_t next = __ldg(listed_word(launch.first_phase));
  for (int index = launch.first_phase; index < launch.end_phase; index++) {
    __syncwarp();
    phase_words[warp][0][lane_id()] = next;
    __syncwarp();
    next = __ldg(listed_word(index + 1));
    switch (phase.word(0)) {
#define LOAD(kind, ...)                 \
  case kind:                            \
    __VA_ARGS__::load(producer, phase); \
    break;
      PHASE_KINDS(LOAD)
    }
  }
#if !BULK_COPIES
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

INLINE void compute(int warp) {
  Worker me(warp);
  auto fetch = [&](int index) {
    if (lane_id() < 8)
      copy_async(phase_words[warp][index % 2] + 4 * lane_id(), listed_word(index) + 3 * lane_id());
  };
  fetch(launch.first_phase);
  FIND_TURNS;
  for (int index = launch.first_phase; index < launch.end_phase; index++) {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncwarp();
    fetch(index + 1);
    Phase phase = {shared_address(phase_words[warp][index % 2])};
    me.phase = index;
    switch (phase.word(0)) {
#define RUN(kind, ...)           \
  case kind:                     \
    __VA_ARGS__::run(me, phase); \
    break;
      PHASE_KINDS(RUN)
    }
    me.mark(3);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS + 32 * PRODUCERS, 1)
    decode_step(const __grid_constant__ Launch given) {
  if (threadIdx.x < sizeof given / 4)
    ((int*)&launch)[threadIdx.x] = ((const int*)&given)[threadIdx.x];

  start_ring();
  __syncthreads();
  int warp = warp_id();
  if (warp < WARPS)
    compute(warp);
  else
    load_weights(warp);
}
