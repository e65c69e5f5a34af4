// Chooses tokens as Sampler.java does, a block for each row of logits.
#include "unranked.cuh"

struct Adjustment {
  ADJUSTMENT_FIELDS;
};

struct Picking {
  PICKING_FIELDS;
};

// The jobs, their lists and the reports are in the host's memory. A token of -1 leaves the choice
// to the host, which finds the logits as they were.
extern "C" __global__ void __launch_bounds__(THREADS)
    pick(float* all, const Picking* jobs, volatile int* tokens, int vocabulary) {
  __shared__ Picking job;
  __shared__ float weights[MOST];
  __shared__ int drawn[MOST_ATTEMPTS];
  int own = threadIdx.x;
  if (own < sizeof job / 4) ((int*)&job)[own] = ((const int*)(jobs + blockIdx.x))[own];
  if (own < MOST_ATTEMPTS) drawn[own] = -1;
  __syncthreads();
  await_previous();
  if (job.attempts == 0) return;
  Logits row = {all + (uint64_t)blockIdx.x * round_up(vocabulary, 32), vocabulary};
  Choice choice = job.choice;
  if (job.alternatives >= 0) {
    if (rank(row, job.alternatives) < job.alternatives) return;
    float sum = 0, total;
    row.each([&](int, float logit) { sum += power_of_two((logit - best) * LOG2_E); });
    running_sum(sum, total);
    if (own == 0) job.logits[0] = best + logf(total);
    if (own < job.alternatives)
      job.likeliest[own] = ranked[own], job.logits[2 + own] = ranked_logits[own];
  }
  for (int i = own; i < job.adjusted; i += THREADS) {
    Adjustment entry = job.adjustments[i];
    float &logit = row.values[entry.token & 0x7fffffff], raw = logit,
          by = entry.token < 0 ? job.repeat : 1;
    logit = (raw > 0 ? raw / by : raw * by) + entry.offset;
    job.adjustments[i].offset = raw;
  }
  __syncthreads();
  for (int i = own; i < job.listed; i += THREADS)
    job.list[i] = __float_as_int(row.values[job.list[i]]);
  bool is_ranked = choice.top_k > 0 && choice.top_k <= MOST_RANKED;
  int count = rank(row, is_ranked ? choice.top_k : 0);
  if (is_ranked) {
    if (own < count)
      weights[own] = own == 0 ? 1 : expf((ranked_logits[own] - best) / choice.temperature);
    __syncthreads();
    choice.random = random_number(choice, job.key, own, 0);
    if (count > 0 && own < job.attempts) drawn[own] = ranked[draw(weights, count, choice)];
  } else {
    float lowest =
        choice.top_k > 0 && choice.top_k < vocabulary ? kth_largest(row, choice.top_k) : LOWEST;
    Unranked{row, LOG2_E / choice.temperature, lowest, choice.min_p}.draw(choice, job.key,
                                                                          job.attempts, drawn);
  }
  __syncthreads();
  for (int i = own; i < job.adjusted; i += THREADS)
    row.values[job.adjustments[i].token & 0x7fffffff] = job.adjustments[i].offset;
  __syncthreads();
  if (own < job.attempts) job.drawn[own] = drawn[own];
  if (own == 0 && job.alternatives >= 0 && drawn[0] >= 0) job.logits[1] = row.values[drawn[0]];
  __threadfence_system();
  __syncthreads();
  if (own == 0) tokens[blockIdx.x] = drawn[0];
}
