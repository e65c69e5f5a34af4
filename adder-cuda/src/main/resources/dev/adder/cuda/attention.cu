// The kernels of prefill.cu that depend on the kind of head, compiled once for each.
#include "flash.cuh"
#include "gather.cuh"
#include "rows.cuh"

INLINE Head load_head(const uint16_t* from) {
  Head head;
  UNROLL for (int i = 0; i < 2 * Head::PAIRS; i++) head.x[i] =
      Head::present(i) ? from_half(from[Head::dimension(i)]) : 0;
  return head;
}

INLINE void store_head(uint16_t* to, const Head& head) {
  UNROLL for (int i = 0; i < 2 * Head::PAIRS; i++) if (Head::present(i)) to[Head::dimension(i)] =
      to_half(head.x[i]);
}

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

// One block of 16 warps a row: normalises and rotates its queries in place, and stores its keys and
// values. Without frequencies nothing is rotated.
extern "C" __global__ void __launch_bounds__(512, 2)
    append_kv(uint16_t* queries, const uint16_t* keys, const uint16_t* values,
              uint8_t* const* const* tables, const float* frequencies, const float* query_norm,
              const float* key_norm, const int2* rows, int slot, float epsilon,
              const float* value_norm, Gather owed) {
  __shared__ float2 turns[DIMENSIONS / 2];
  __shared__ float heads[16][DIMENSIONS];
  let_next_start();
  uint8_t* const* pages = tables[blockIdx.x];
  int position = rows[blockIdx.x].y, warp = threadIdx.x / 32;
  if (frequencies && (int)threadIdx.x < ROTARY_PAIRS)
    turns[threadIdx.x] = turn_of(frequencies, threadIdx.x, position);
  await_previous();
  owed.finish_row(blockIdx.x);
  __syncthreads();
  _Pragma("unroll 4") for (int index = warp; index < QUERY_HEADS; index += 16) {
    uint16_t* at =
        queries + (uint64_t)blockIdx.x * round_up(QUERY_HEADS * HEAD_SIZE, 32) + index * HEAD_SIZE;
    Head head = load_head(at);
    if (HEAD_NORMS) head.normalise(query_norm, epsilon);
    if (frequencies) head.rotate(turns);
    head.mix();
    store_head(at, head);
  }
  for (int index = warp; index < 2 * KEY_HEADS; index += 16) {
    bool is_key = index % 2 == 0;
    Head head = load_head((is_key ? keys : values) +
                          (uint64_t)blockIdx.x * round_up(KEY_HEADS * HEAD_SIZE, 32) +
                          index / 2 * HEAD_SIZE);
    if (is_key && HEAD_NORMS) head.normalise(key_norm, epsilon);
    if (!is_key && VALUE_NORMS) head.normalise(value_norm, epsilon);
    if (is_key && frequencies) head.rotate(turns);
    head.mix();
    head.store(heads[warp]);
    store_cached(cached_key(pages, slot, index / 2, position) + (is_key ? 0 : CACHE_VALUES),
                 heads[warp]);
    __syncwarp();
  }
}
