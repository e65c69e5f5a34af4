// Up to three matrices times one input, for up to BLOCK_TOKENS tokens in a block. EACH_FORMAT names
// the model's formats. Blocks that share weights are neighbours, so that those are read once.
#include "batched.cuh"
#include "gather.cuh"
#if FP8_INPUTS
#include "round_rows.cuh"
#endif

struct Matrix {
  MATRIX_FIELDS;
};

struct Projecting {
  PROJECTING_FIELDS;
};

// The sums are finished here, unless there is a place for partial ones.
extern "C" __global__ void __launch_bounds__(BATCHED_THREADS, BATCHED_BLOCKS)
    project(Projecting job, Gather sums) {
  uint32_t eights = ceil_div(sums.tokens, 8), turns = ceil_div(sums.tokens, BLOCK_TOKENS),
           turn = blockIdx.x % turns;
  int first = eights * turn / turns * 8,
      count = min(sums.tokens, eights * (turn + 1) / turns * 8) - first;
  int at = blockIdx.x / turns * (job.paired ? BATCHED_ROWS / 2 : BATCHED_ROWS),
      second = round_up(job.a.rows, BATCHED_ROWS),
      third = second + round_up(job.b.rows, BATCHED_ROWS);
  auto of = [&](auto x, auto y, auto z) { return at < second ? x : at < third ? y : z; };
  const uint8_t* matrix =
      job.paired && lane_id() >= 16 ? job.b.at : of(job.a.at, job.b.at, job.c.at);
  switch (FP8_INPUTS ? FP8_PAIRS : of(job.a.format, job.b.format, job.c.format)) {
#define MULTIPLY(F)                                                                              \
  case F:                                                                                        \
    Batched<F>().run(matrix, of(job.a.rows, job.b.rows, job.c.rows),                             \
                     at - of(0, second, third) + own_row(job.paired), job.columns,               \
                     job.input + (uint64_t)first * round_up(job.columns, 32), count, blockIdx.y, \
                     gridDim.y, job.paired);                                                     \
    break;
    EACH_FORMAT(MULTIPLY)
  }
  auto each_scaled = [&](auto visit) {
    each_sum(count, job.paired, [&](int token, int row, float4 x, float4 factor) {
      float scale = FP8_INPUTS ? job.scales[first + token] : 1;
      auto scaled = [&](float4 v) {
        return float4{v.x * scale, v.y * scale, v.z * scale, v.w * scale};
      };
      visit(token, row, scaled(x), job.paired ? scaled(factor) : factor);
    });
  };
  if (!sums.partials)
    return each_scaled([&](int token, int row, float4 x, float4 factor) {
      sums.finish(first + token, at + row, x, factor);
    });
  each_scaled([&](int token, int row, float4 x, float4 factor) {
    float4* to = (float4*)sums.partial(blockIdx.y, first + token, at + row);
    to[0] = x;
    if (job.paired) to[second / 4] = factor;
  });
}
