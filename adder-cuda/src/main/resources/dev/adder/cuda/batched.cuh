// The matrix product that reads weights as they are stored. A block of 8 warps takes BATCHED_ROWS
// outputs for up to BLOCK_TOKENS tokens, over a split of the columns. Weights are unpacked into
// registers, and inputs wait in shared memory. The work grows with every eight tokens.
#pragma once
#include "slabs.cuh"
#include "warp_groups.cuh"

constexpr int BATCHED_THREADS = 256, CHUNK = 64;  // the columns in a swizzled row of inputs
// Only Hopper has the shared memory for two blocks.
constexpr int BATCHED_BLOCKS = __CUDA_ARCH__ == 900 ? 2 : 1;
constexpr int SUMS_STRIDE = BATCHED_ROWS + 4;

template <int F>
struct Batched {
  static constexpr int MOST_STEP = most(CHUNK, 8192 / BLOCK_TOKENS);
  using S = Slab<F, least(MOST_STEP, 128)>;
  // A step is the columns between two barriers. Copies run LEAD steps ahead.
  static constexpr int STEP = least(MOST_STEP, S::COLUMNS), STEPS = S::COLUMNS / STEP,
                       EIGHTS = STEP / 8;
  static constexpr int STAGE_BYTES = 2 * STEP * BLOCK_TOKENS, SLOT_BYTES = 8 * S::BYTES;
  static constexpr int slots(int lead) { return ceil_div(lead, STEPS) + 1; }
  static constexpr int bytes(int lead) {
    return (lead + 1) * STAGE_BYTES + slots(lead) * SLOT_BYTES;
  }
  static constexpr int lead(int wanted) {
    return bytes(wanted) > SHARED_BYTES && wanted > 1 ? lead(wanted - 1) : wanted;
  }
  static constexpr int LEAD = lead(4), SLOTS = slots(LEAD);
  static_assert(most(bytes(LEAD), 4 * BLOCK_TOKENS * SUMS_STRIDE) <= SHARED_BYTES,
                "the plan leaves room");

  S slabs;
  const uint16_t* input;
  uint32_t lane = lane_id(), stride, count, first, end, place;
  int columns_left, tokens_left;

  static INLINE uint32_t stage(uint32_t step) { return step % (LEAD + 1) * STAGE_BYTES; }
  static INLINE uint32_t slot(uint32_t slab) { return slab % SLOTS * SLOT_BYTES; }

  INLINE void fetch_weights(uint32_t slab) const {
    if (slab < end) slabs.fetch(slot(slab), slab, lane);
  }

  // A stage is [chunk][token][eight columns], with each token's eights in an order of its own.
  INLINE void aim_inputs(const uint16_t* inputs) {
    uint32_t token = threadIdx.x / EIGHTS, eight = threadIdx.x % EIGHTS,
             column = first * S::COLUMNS + 8 * eight;
    input = inputs + token * stride + column, columns_left = stride - column,
    tokens_left = count - token;
    place = shared_address(staged) + (eight / 8 * BLOCK_TOKENS + token) * 2 * CHUNK +
            (eight ^ token) % 8 * 16;
    // The compiler would otherwise work these out again at each step.
    asm("" : "+l"(input), "+r"(place), "+r"(tokens_left), "+r"(columns_left));
  }

  INLINE void fetch_inputs(uint32_t step) {
    if (step < end * STEPS) {
      UNROLL for (int i = 0; i < BLOCK_TOKENS; i += BATCHED_THREADS / EIGHTS) if (i < tokens_left)
          copy_or_clear(place + stage(step) + i * 2 * CHUNK, input + i * stride, columns_left > 0);
    }
    input += STEP, columns_left -= STEP;
    commit_copies();
  }

  // Adds a chunk's products. Tokens past the count get nonsense.
  INLINE void multiply(uint4 (&weights)[4], uint32_t inputs,
                       float (&sums)[BLOCK_TOKENS / 8][4]) const {
#if HAS_WARP_GROUPS
    start_chunk<FEWEST_EIGHTS>(weights,
                               (uint32_t)describe_rows(shared_address(staged)) + inputs / 16, sums,
                               ceil_div(count, 8));
#else
    UNROLL for (int j = 0; j < BLOCK_TOKENS / 8; j++) {
      if (j > 0 && 8 * j >= count) break;
      UNROLL for (int half = 0; half < 2; half++) {
        uint4 x = load_matrices(staged + inputs / 2 + (8 * j + lane % 8) * CHUNK +
                                (4 * half + lane / 8 ^ lane % 8) * 8);
        add_product(sums[j], weights[2 * half], x.x, x.y),
            add_product(sums[j], weights[2 * half + 1], x.z, x.w);
      }
    }
#endif
  }

  // Each lane names a row of its panel. The sums end up in shared memory, for each_sum.
  INLINE void run(const uint8_t* matrix, int rows, int row, int columns, const uint16_t* inputs,
                  int tokens, uint32_t split, uint32_t splits, bool paired) {
    uint32_t all = ceil_div(columns, S::COLUMNS);
    first = all * split / splits, end = all * (split + 1) / splits;
    const uint8_t* own_slots =
        (uint8_t*)staged + (LEAD + 1) * STAGE_BYTES + threadIdx.x / 32 * S::BYTES;
    const uint8_t* panel = matrix + (uint64_t)(min(row, rows - 1) / PANEL) *
                                        Format<F>::tiles(columns) * Format<F>::TILE_BYTES;
    slabs.aim(panel, shared_address(own_slots), lane);
    float gain = row >= rows      ? 0
                 : F == FP8_PAIRS ? ((const float*)(panel + 32 * Format<F>::BYTES))[lane % PANEL]
                                  : 1;
    stride = round_up(columns, 32), count = tokens;
    aim_inputs(inputs);
    let_next_start();
    ROLLED for (int slab = 0; slab < SLOTS - 1; slab++) fetch_weights(first + slab);
    await_previous();
    ROLLED for (int step = 0; step < LEAD; step++) fetch_inputs(first * STEPS + step);
    float sums[BLOCK_TOKENS / 8][4] = {};
    ROLLED for (uint32_t slab = first; slab < end; slab++) {
      const uint8_t* own = own_slots + slot(slab);
      UNROLL for (int step = 0; step < STEPS; step++) {
        await_inputs();
        uint4 weights[2][4];
        UNROLL for (int chunk = 0; chunk < STEP / CHUNK; chunk++) {
          UNROLL for (int g = 0; g < 2; g++) slabs.unpack(
              own, (step * STEP + chunk * CHUNK) / GROUP + g, lane, weights[chunk % 2] + 2 * g);
          if (chunk > 0) await_products(weights[(chunk + 1) % 2], sums);
          multiply(weights[chunk % 2],
                   stage(slab * STEPS + step) + chunk * BLOCK_TOKENS * 2 * CHUNK, sums);
          if (chunk > 0) continue;
          if ((step + LEAD) % STEPS == 0) fetch_weights(slab + (step + LEAD) / STEPS);
          fetch_inputs(slab * STEPS + step + LEAD);
        }
        await_products(weights[(STEP / CHUNK - 1) % 2], sums);
      }
    }
    await_copies<0>();
    float gains[] = {__shfl_sync(ALL_LANES, gain, lane / 4),
                     __shfl_sync(ALL_LANES, gain, 16 + lane / 4)};
    float* to = (float*)staged + lane % 4 * 2 * SUMS_STRIDE +
                threadIdx.x / 32 * (paired ? PANEL : 2 * PANEL) + lane / 4;
    UNROLL for (int j = 0; j < BLOCK_TOKENS / 8; j++) {
      if (8 * j >= count) break;
      UNROLL for (int i = 0; i < 4; i++)
          to[(8 * j + i % 2) * SUMS_STRIDE + i / 2 * (paired ? BATCHED_ROWS / 2 : PANEL)] =
              gains[i / 2] * sums[j][i];
    }
    __syncthreads();
  }

  static INLINE void await_inputs() {
    asm volatile("cp.async.wait_group %0;" ::"n"(LEAD - 1) : "memory");
#if HAS_WARP_GROUPS
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
    __syncthreads();
  }
};

// Returns a row of the lane's panel, among the block's; a pair of matrices has half as many of
// each.
INLINE int own_row(bool paired) {
  return paired ? threadIdx.x / 32 * PANEL : threadIdx.x / 16 * PANEL;
}

// Calls back with a token, a row and the next three, their sums, and those of a pair's second
// matrix.
template <class Visit>
INLINE void each_sum(int tokens, bool paired, Visit visit) {
  int quads = BATCHED_ROWS / (paired ? 8 : 4), row = (threadIdx.x & quads - 1) * 4;
  _Pragma("unroll 4") for (int token = threadIdx.x >> (paired ? 4 : 5); token < tokens;
                           token += paired ? 16 : 8) {
    const float4* sums = (const float4*)((const float*)staged + token * SUMS_STRIDE + row);
    visit(token, row, sums[0], paired ? sums[quads] : float4{1, 1, 1, 1});
  }
}
