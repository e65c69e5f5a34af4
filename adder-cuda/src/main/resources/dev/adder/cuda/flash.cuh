// Flash attention for sequences' parts of a chunk. A block of 4 warps takes one query head of
// FLASH_ROWS rows through the positions that they see, FLASH_SPAN at a time, loading values while
// it scores keys, and the next keys while it sums values. The widest heads take a block for each
// part of their outputs.
#pragma once
#include "append.cuh"
constexpr int FLASH_TILES = DIMENSIONS <= 128 ? 2 : 1;
#include "flash_warp.cuh"

// Copies WIDTH dimensions of each position, from some on. Any past the head repeat its last ones.
template <int WIDTH>
INLINE void fetch_span(uint16_t* to, const uint8_t* rows, int from = 0) {
  UNROLL for (int pass = 0; pass < FLASH_SPAN * WIDTH / 8 / 128; pass++) {
    int i = pass * 128 + threadIdx.x, position = i / (WIDTH / 8), own = i % (WIDTH / 8) * 8,
        dimension = DIMENSIONS % WIDTH == 0 ? from + own : min(from + own, DIMENSIONS - 8);
    uint16_t* at = to + position * (WIDTH + 8) + own;
    if (CACHE_BITS < 16)
      *(uint4*)at = load_cached(rows + position * CACHE_ROW, 0, dimension / 8);
    else
      copy_async(at, rows + position * CACHE_ROW + 2 * dimension);
  }
  commit_copies();
}

// Each sequence is its first row and its number of rows, and has as many blocks as the longest.
// With BLOCKS, a picture's rows also see the rest of their picture.
template <bool BLOCKS>
INLINE void flash_rows(const Attending& step, const int2* sequences, int longest) {
  constexpr int WIDTH = QUERY_HEADS * HEAD_SIZE, STRIDE = round_up(WIDTH, 32);
  uint16_t *keys = staged + FLASH_ROWS * FLASH_STRIDE, *values = keys + FLASH_SPAN * FLASH_STRIDE;
  // The last rows see the most, so they start first.
  int head = blockIdx.x % QUERY_HEADS,
      from = DIMENSIONS > FLASH_OUTPUTS ? blockIdx.x / QUERY_HEADS * FLASH_OUTPUTS : 0,
      blocks = ceil_div(longest, FLASH_ROWS),
      first_row = (blocks - 1 - blockIdx.y % blocks) * FLASH_ROWS,
      own = threadIdx.x / 32 * 16 * FLASH_TILES;
  int2 sequence = sequences[blockIdx.y / blocks];
  int rows = sequence.y, first_position = step.rows[sequence.x].y, slot = step.slot,
      window = step.window;
  int position = first_position + first_row,
      end = first_position + min(rows, first_row + FLASH_ROWS);
  uint8_t* const* pages = step.tables[sequence.x];
  const uint16_t* queries = step.query_at(sequence.x, 0);
  uint16_t* outputs = step.outputs + (uint64_t)sequence.x * STRIDE;
  float scale = step.scale;
  let_next_start(), await_previous();
  if (first_row >= rows) return;
  int leads[2 * FLASH_TILES] = {};
  if (BLOCKS) {
    const int4* places = step.places + sequence.x;
    end += places[end - 1 - first_position].w;
    UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) leads[r] =
        places[min(rows - 1, first_row + own + 8 * r + lane_id() / 4)].w;
  }
  for (int i = threadIdx.x; i < FLASH_ROWS * DIMENSIONS / 8; i += 128) {
    int row = i / (DIMENSIONS / 8), dimension = i % (DIMENSIONS / 8) * 8;
    const uint16_t* query =
        queries + (uint64_t)min(first_row + row, rows - 1) * STRIDE + head * HEAD_SIZE + dimension;
    uint16_t* to = staged + row * FLASH_STRIDE + dimension;
    if (HEAD_SIZE == DIMENSIONS)
      copy_async(to, query);
    else
      for (int k = 0; k < 8; k++) to[k] = dimension + k < HEAD_SIZE ? query[k] : 0;
  }
  int start = max(0, position + 1 - window) / FLASH_SPAN * FLASH_SPAN;
  const uint8_t* page = cached_key(pages, slot, head / HEAD_GROUP, start);
  fetch_span<DIMENSIONS>(keys, page);

  Flash warp;
  for (; start < end; start += FLASH_SPAN) {
    await_copies<0>();
    fetch_span<FLASH_OUTPUTS>(values, page + CACHE_VALUES, from);
    if (start + FLASH_SPAN < end)
      page = cached_key(pages, slot, head / HEAD_GROUP, start + FLASH_SPAN);
    warp.score_keys(staged + own * FLASH_STRIDE, keys);
    UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) {
      UNROLL for (int i = 0; i < FLASH_SPAN / 4; i++) if (SCORE_CAP > 0) warp.score(r, i) =
          capped(warp.score(r, i) * scale * LOG2_E) / (scale * LOG2_E);
    }
    int ahead = position + own - start;
    if (ahead < FLASH_SPAN || ahead + 16 * FLASH_TILES > window) warp.mask(ahead, window, leads);
    await_copies<0>();
    if (start + FLASH_SPAN < end) fetch_span<DIMENSIONS>(keys, page);
    warp.weigh(scale * LOG2_E);
    warp.sum_values(values, FLASH_OUTPUTS + 8);
  }
  UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) {
    float inverse =
        1 / (lane_sum<1, 4>(warp.total[r]) + sunk(step.sinks, head, warp.peak[r] * scale * LOG2_E));
    int row = first_row + own + 8 * r + lane_id() / 4;
    if (row >= rows) continue;
    uint32_t* to = (uint32_t*)(outputs + (uint64_t)row * STRIDE + head * HEAD_SIZE + from);
    UNROLL for (int i = 0; i < FLASH_OUTPUTS / 8;
                i++) if (from + 8 * i + lane_id() % 4 * 2 < HEAD_SIZE) to[4 * i + lane_id() % 4] =
        pack_small(warp.sum(r, 2 * i) * inverse, warp.sum(r, 2 * i + 1) * inverse);
    for (int i = WIDTH / 2 + lane_id() % 4; blockIdx.x == 0 && i < STRIDE / 2; i += 4) to[i] = 0;
  }
}

extern "C" __global__ void __launch_bounds__(128)
    flash(Attending step, const int2* sequences, int longest) {
  flash_rows<false>(step, sequences, longest);
}

#if HAS_BLOCKS
extern "C" __global__ void __launch_bounds__(128)
    flash_blocks(Attending step, const int2* sequences, int longest) {
  flash_rows<true>(step, sequences, longest);
}
#endif
