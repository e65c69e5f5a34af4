// What a block of THREADS finds out about one row of logits.
#pragma once
#include "common.cuh"

constexpr int THREADS = 1024, MOST = 256;

struct Logits {
  float* values;
  int count;

  INLINE float4 quad(int i) const { return i * 4 < count ? ((const float4*)values)[i] : float4{}; }

  template <class Visit>
  INLINE void each_of(int i, float4 four, Visit visit) const {
    float x[] = {four.x, four.y, four.z, four.w};
    UNROLL for (int k = 0; k < 4; k++) if (4 * i + k < count) visit(4 * i + k, x[k]);
  }

  // Calls back with a thread's share of the tokens, and their logits.
  template <class Visit>
  INLINE void each(Visit visit) const {
    for (int first = threadIdx.x; first * 4 < count; first += 8 * THREADS) {
      float4 quads[8];
      UNROLL for (int i = 0; i < 8; i++) quads[i] = quad(first + i * THREADS);
      UNROLL for (int i = 0; i < 8; i++) each_of(first + i * THREADS, quads[i], visit);
    }
  }
};

// Returns the sum of the lanes up to this one.
template <class T>
INLINE T running_sum(T value) {
  UNROLL for (int step = 1; step < 32; step *= 2) {
    T before = __shfl_up_sync(ALL_LANES, value, step);
    if (lane_id() >= step) value += before;
  }
  return value;
}

// The same over the block, whose total goes to `all`.
template <class T>
INLINE T running_sum(T value, T& all) {
  __shared__ T sums[32];
  value = running_sum(value);
  __syncthreads();
  if (lane_id() == 31) sums[threadIdx.x / 32] = value;
  __syncthreads();
  T warps = running_sum(sums[lane_id()]),
    before = __shfl_sync(ALL_LANES, warps, threadIdx.x / 32 - 1);
  all = __shfl_sync(ALL_LANES, warps, 31);
  return threadIdx.x < 32 ? value : before + value;
}

__shared__ float best, ranked_logits[MOST];
__shared__ int ranked[MOST];

// Finds the best logit, and ranks at least the k best tokens. The k-th largest of MOST peaks is a
// floor under those, so few pass it. Returns how many did, or zero if they are too many.
__device__ __noinline__ int rank(Logits row, int k) {
  __shared__ float all_peaks[THREADS], peaks[MOST], logits[MOST], floor;
  __shared__ int found[MOST], count;
  int own = threadIdx.x / 4;
  auto place_of = [&](const float* values, int size, auto tag) {
    int above = 0;
    for (int i = threadIdx.x % 4; i < size && own < size; i += 4)
      above += (values[i] > values[own]) | ((values[i] == values[own]) & (tag(i) < tag(own)));
    return lane_sum<1, 4>(above);
  };
  float peak = LOWEST;
  row.each([&](int, float logit) { peak = fmaxf(peak, logit); });
  all_peaks[threadIdx.x] = peak;
  __syncthreads();
  peaks[own] = lane_max<4>(all_peaks[own + threadIdx.x % 4 * MOST]), count = 0;
  __syncthreads();
  int place = place_of(peaks, MOST, [](int i) { return i; });
  if (place == k - 1) floor = peaks[own];
  if (place == 0) best = peaks[own];
  __syncthreads();
  if (k == 0) return 0;
  if (peak >= floor)
    row.each([&, lowest = floor](int token, float logit) {
      int at = logit >= lowest ? atomicAdd(&count, 1) : MOST;
      if (at < MOST) logits[at] = logit, found[at] = token;
    });
  __syncthreads();
  if (count > MOST) return 0;
  place = place_of(logits, count, [&](int i) { return found[i]; });
  if (own < count) ranked[place] = found[own], ranked_logits[place] = logits[own];
  __syncthreads();
  return count;
}

// Returns the k-th largest logit, found some bits at a time.
INLINE float kth_largest(Logits row, int k) {
  __shared__ int counts[THREADS], digit, passed;
  auto ordered = [](uint32_t bits) { return bits ^ ((int)bits >> 31 & 0x7fffffff); };
  uint32_t prefix = 0;
  for (int known = 0; known < 32; known += 8) {
    counts[threadIdx.x] = 0;
    __syncthreads();
    row.each([&](int, float logit) {
      uint32_t key = ordered(__float_as_uint(logit)) ^ 0x7fffffff;  // the largest is the least
      if ((uint64_t)(key ^ prefix) >> 32 - known == 0)
        atomicAdd(counts + (key << known >> 24) * 4 + threadIdx.x / 32 % 4, 1);
    });
    __syncthreads();
    int all, upto = running_sum(counts[threadIdx.x], all),
             count = lane_sum<1, 4>(counts[threadIdx.x]);
    if (threadIdx.x % 4 == 3 && upto >= k && upto - count < k)
      digit = threadIdx.x / 4, passed = upto - count;
    __syncthreads();
    prefix |= digit << 24 - known, k -= passed;
  }
  return __uint_as_float(ordered(prefix ^ 0x7fffffff));
}
