// Hopper's part of view_attention.cuh. Three groups of four warps each take 64 queries through the
// tiles, which bulk copies bring into a ring. The groups drift apart, so that one's exponentials
// overlap the others' products.
// Those exponentials bound its speed. So weights are measured from the first tile's best score,
// which spares a maximum and a rescaling for each tile; in the rare case that they overflow, the
// block starts again and follows the best score.
#pragma once
#include "barriers.cuh"
#include "fragments.cuh"
#include "warp_groups.cuh"

constexpr int WARP_GROUPS = 3, RING_TILES = 6, RING_SLACK = 2;  // as in ViewAttention.java

#define EIGHT(x, i)                                                                           \
  "+f"(x[i]), "+f"(x[i + 1]), "+f"(x[i + 2]), "+f"(x[i + 3]), "+f"(x[i + 4]), "+f"(x[i + 5]), \
      "+f"(x[i + 6]), "+f"(x[i + 7])
#define THIRTY_TWO(x, i) EIGHT(x, i), EIGHT(x, i + 8), EIGHT(x, i + 16), EIGHT(x, i + 24)
#define FIRST_32                                                                                   \
  "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25," \
  "%26,%27,%28,%29,%30,%31"
#define NEXT_32                                                                                   \
  "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%" \
  "55,%56,%57,%58,%59,%60,%61,%62,%63"

constexpr float LARGEST_TOTAL = 0x1p80f;

// One thread's part of its group. Lane 4g + t holds rows g and g + 8 of its warp's sixteen.
struct Group {
  uint4 weights[TILE / 16];
  float scores[TILE / 2] = {}, output[DIMENSIONS / 2] = {}, peak[2] = {LOWEST, LOWEST},
                      total[2] = {}, shrink[2];

  INLINE void start_scoring(uint32_t queries, uint32_t keys) {
    asm volatile("wgmma.fence.sync.aligned;"
                 : THIRTY_TWO(scores, 0), THIRTY_TWO(scores, 32)::"memory");
    UNROLL for (int k = 0; k < 4; k++) asm volatile(
        "{.reg .pred adds;\nsetp.ne.b32 adds, %66, "
        "0;\nwgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {" FIRST_32 "," NEXT_32
        "}, %64, %65, adds, 1, 1, 0, 0;}" : THIRTY_TWO(scores, 0),
        THIRTY_TWO(scores, 32) : "l"(describe_rows(queries) + 2 * k),
        "l"(describe_rows(keys) + 2 * k), "r"(k));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  INLINE void start_summing(uint32_t values) {
    asm volatile("wgmma.fence.sync.aligned;" : THIRTY_TWO(output, 0)::"memory");
    UNROLL for (int k = 0; k < TILE / 16; k++) asm volatile(
        "{.reg .pred adds;\nsetp.ne.b32 adds, %37, "
        "0;\nwgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {" FIRST_32
        "}, {%32,%33,%34,%35}, %36, adds, 1, 1, 1;}" : THIRTY_TWO(output, 0) : "r"(weights[k].x),
        "r"(weights[k].y), "r"(weights[k].z), "r"(weights[k].w),
        "l"(describe_rows(values) + 128 * k), "r"(1));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  template <int PENDING>
  INLINE void await_scores() {
    asm volatile("wgmma.wait_group.sync.aligned %64;"
                 : THIRTY_TWO(scores, 0), THIRTY_TWO(scores, 32)
                 : "n"(PENDING)
                 : "memory");
  }

  INLINE void await_sums() {
    asm volatile("wgmma.wait_group.sync.aligned 0;" : THIRTY_TWO(output, 0)::"memory");
  }

  // Turns the scores of the first `count` keys into weights, in place.
  template <bool FOLLOWS>
  INLINE void weigh(int count) {
    if (count < TILE)
      UNROLL for (int i = 0; i < TILE / 2; i++) if (i / 4 * 8 + i % 2 >= count - lane_id() % 4 * 2)
          scores[i] = 2 * LOWEST;
    UNROLL for (int r = 0; r < 2; r++) {
      if (FOLLOWS) {
        float best[] = {peak[r], peak[r]};
        UNROLL for (int i = 0; i < TILE / 4; i++) best[i % 2] =
            fmaxf(best[i % 2], scores[i / 2 * 4 + 2 * r + i % 2]);
        float top = lane_max<4>(fmaxf(best[0], best[1]));
        shrink[r] = power_of_two((peak[r] - top) * SCORE_SCALE), peak[r] = top;
        total[r] *= shrink[r];
      }
      float shift = -peak[r] * SCORE_SCALE, sums[2] = {};
      UNROLL for (int i = 0; i < TILE / 4; i++) {
        float& score = scores[i / 2 * 4 + 2 * r + i % 2];
        sums[i % 2] += score = power_of_two(fmaf(score, SCORE_SCALE, shift));
      }
      total[r] += sums[0] + sums[1];
    }
  }

  // Only once the last sums are done may their operands change.
  template <bool FOLLOWS>
  INLINE void take_weights() {
    UNROLL for (int i = 0; i < DIMENSIONS / 2; i++) if (FOLLOWS) output[i] *= shrink[i / 2 % 2];
    UNROLL for (int k = 0; k < TILE / 16; k++) {
      const float* s = scores + 8 * k;
      weights[k] = {pack_small(s[0], s[1]), pack_small(s[2], s[3]), pack_small(s[4], s[5]),
                    pack_small(s[6], s[7])};
      asm volatile(""
                   : "+r"(weights[k].x), "+r"(weights[k].y), "+r"(weights[k].z),
                     "+r"(weights[k].w));
    }
  }
};

__shared__ uint64_t full[RING_TILES], empty[RING_TILES];

// Takes a block's queries through all tiles, and says whether that gave their outputs. The ring
// counts on from an earlier pass.
template <bool FOLLOWS>
INLINE bool attend_tiles(const Queries& own, uint32_t ring, uint32_t queries, int first) {
  int end = first + ceil_div(own.length, TILE), row = threadIdx.x / 32 * 16 + lane_id() / 4;
  auto keys = [&](uint32_t tile) { return ring + tile % RING_TILES * 2 * TILE_HALVES; };
  auto fetch = [&](uint32_t tile) {
    if (threadIdx.x == 0 && tile < end) {
      if (tile >= RING_TILES) await_parity(empty + tile % RING_TILES, (tile / RING_TILES - 1) & 1);
      asm volatile(
          "mbarrier.arrive.expect_tx.shared.b64 _, [%0], "
          "%3;\ncp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], %3, "
          "[%0];" ::"r"(shared_address(full + tile % RING_TILES)),
          "r"(keys(tile)), "l"(own.tiles + (uint64_t)(tile - first) * TILE_HALVES),
          "r"(2 * TILE_HALVES)
          : "memory");
    }
    __syncwarp();
  };
  auto await = [&](uint32_t tile) {
    await_parity(full + tile % RING_TILES, tile / RING_TILES & 1);
  };
  auto release = [&](uint32_t tile) {
    if (lane_id() == 0)
      asm volatile(
          "mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(empty + tile % RING_TILES))
          : "memory");
  };
  for (int tile = 0; tile < RING_TILES - RING_SLACK; tile++) fetch(first + tile);

  Group group;
  await(first);
  group.start_scoring(queries, keys(first));
  group.await_scores<0>();
  group.weigh<true>(own.length);
  group.take_weights<false>();

  for (int tile = first + 1; tile < end; tile++) {
    fetch(tile - 1 + RING_TILES - RING_SLACK);
    await(tile);

    group.start_scoring(queries, keys(tile));
    group.start_summing(keys(tile - 1) + TILE_HALVES);

    group.await_scores<1>();
    group.weigh<FOLLOWS>(own.length - (tile - first) * TILE);
    group.await_sums();
    release(tile - 1);
    group.take_weights<FOLLOWS>();
  }
  group.start_summing(keys(end - 1) + TILE_HALVES);
  group.await_sums();
  release(end - 1);
  if (!FOLLOWS && __syncthreads_or(fmaxf(group.total[0], group.total[1]) > LARGEST_TOTAL))
    return false;

  UNROLL for (int r = 0; r < 2; r++) {
    float inverse = 1 / lane_sum<1, 4>(group.total[r]);
    if (row + 8 * r < own.count)
      UNROLL for (int i = 0; i < DIMENSIONS / 8; i++) own.pairs(row + 8 * r)[4 * i] = pack_small(
          group.output[4 * i + 2 * r] * inverse, group.output[4 * i + 2 * r + 1] * inverse);
  }
  return true;
}

extern "C" __global__ void __launch_bounds__(128 * WARP_GROUPS, 1)
    attend_views(Values grid, const uint16_t* tiles, int rows, int length) {
  Queries own(grid, tiles, rows, length, 64 * WARP_GROUPS);
  uint32_t ring = round_up(shared_address(staged), 1024),
           queries = ring + RING_TILES * 2 * TILE_HALVES;
  if (threadIdx.x < RING_TILES) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared_address(full + threadIdx.x)));
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(empty + threadIdx.x)),
                 "n"(4 * WARP_GROUPS));
  }
  UNROLL for (int line = threadIdx.x / 8; line < 64 * WARP_GROUPS; line += 16 * WARP_GROUPS) *
      (uint4*)(staged + (queries - shared_address(staged)) / 2 +
               tile_place(line, threadIdx.x % 8)) =
      ((uint4*)(own.first + min(line, own.count - 1) * own.stride))[threadIdx.x % 8];
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  queries += warp_id() / 4 * 64 * 2 * DIMENSIONS;
  if (!attend_tiles<false>(own, ring, queries, 0))
    attend_tiles<true>(own, ring, queries, ceil_div(length, TILE));
}
