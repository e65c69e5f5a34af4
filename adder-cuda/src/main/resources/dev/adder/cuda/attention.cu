// The kernels of prefill.cu that depend on the kind of head, compiled once for each.
#include "flash.cuh"

#include "rows.cuh"

// Undoes a 4-bit cache's mixing of attention's outputs: one block a row.
extern "C" __global__ void unmix(uint16_t* outputs) {
  for (int index = threadIdx.x / 32; index < QUERY_HEADS; index += blockDim.x / 32) {
    uint16_t* at =
        outputs + (uint64_t)blockIdx.x * round_up(QUERY_HEADS * HEAD_SIZE, 32) + index * HEAD_SIZE;
    Head head = load_head(at);
    head.mix();
    store_head(at, head);
  }
}

// One block of 16 warps for each row from the first: prepares its queries in place, and stores its
// keys and values.
extern "C" __global__ void __launch_bounds__(512, 2)
    append_kv(Attending step, Gather owed, int first_row) {
  __shared__ float2 turns[DIMENSIONS / 2];
  __shared__ float heads[16][DIMENSIONS];
  int row = first_row + blockIdx.x, warp = threadIdx.x / 32;
  let_next_start();
  step.find_turns(row, turns);
  await_previous();
  owed.finish_row(row);
  __syncthreads();
  _Pragma("unroll 4") for (int index = warp; index < QUERY_HEADS; index += 16)
      store_head(step.query_at(row, index), step.query(row, index, turns));
  for (int index = warp; index < 2 * KEY_HEADS; index += 16)
    step.append(row, index / 2, index % 2 == 0, turns, heads[warp]);
}
