// An encoder's attention, compiled for each kind of head. Whole texts lie end to end in the batch,
// so keys and values are read where the projections left them: as halves, or with IN_FLOATS as
// FP32. A block takes one head of the rows that an entry of `parts` starts; the entry also has its
// text's end.
#include "fragments.cuh"
#include "heads.cuh"

#if IN_FLOATS
typedef float Value;
INLINE float widen(Value x) { return x; }
INLINE Value narrow(float x) { return x; }
#else
typedef uint16_t Value;
INLINE float widen(Value x) { return from_half(x); }
INLINE Value narrow(float x) { return to_half(x); }
#endif

constexpr int WIDTH = QUERY_HEADS * HEAD_SIZE;
constexpr uint64_t STRIDE = round_up(WIDTH, 32), KEY_STRIDE = round_up(KEY_HEADS * HEAD_SIZE, 32);

struct Attending {
  ATTENDING_FIELDS;

  INLINE Value* query(int row, int head) const {
    return (Value*)queries + row * STRIDE + head * HEAD_SIZE;
  }
  INLINE Value* key(int row, int head) const {
    return (Value*)keys + row * KEY_STRIDE + head * HEAD_SIZE;
  }
  INLINE Value* value(int row, int head) const {
    return (Value*)values + row * KEY_STRIDE + head * HEAD_SIZE;
  }
  INLINE Value* output(int row, int head) const {
    return (Value*)outputs + row * STRIDE + head * HEAD_SIZE;
  }

  INLINE float bias(int head, int distance) const {
    return biases ? biases[head * (2 * reach + 1) + reach + min(max(distance, -reach), reach)] : 0;
  }

  // The first row that some rows see, and the one after the last.
  INLINE int first_seen(int row) const { return row - min(rows[row].y, window - 1); }
  INLINE int end_seen(int row, int end) const { return row + min(end - row, window); }
};

// Normalises and rotates a row's heads in place, a warp for each.
extern "C" __global__ void __launch_bounds__(256) prepare_heads(Attending step) {
  __shared__ float2 turns[DIMENSIONS / 2];
  int row = blockIdx.x;
  for (int pair = threadIdx.x; pair < ROTARY_PAIRS; pair += blockDim.x)
    turns[pair] = turn_of(step.frequencies, pair,
                          coordinate_of(step.frequencies, pair, step.rows, step.places, row));
  __syncthreads();
  for (int index = threadIdx.x / 32; index < QUERY_HEADS + (1 + VALUE_NORMS) * KEY_HEADS;
       index += 8) {
    int key = index - QUERY_HEADS, value = key - KEY_HEADS;
    Value* at = key < 0     ? step.query(row, index)
                : value < 0 ? step.key(row, key)
                            : step.value(row, value);
    Head head;
    UNROLL for (int i = 0; i < 2 * Head::PAIRS; i++) head.x[i] =
        Head::present(i) ? widen(at[Head::dimension(i)]) : 0;
    if (HEAD_NORMS || value >= 0)
      head.normalise(key < 0     ? step.query_norm
                     : value < 0 ? step.key_norm
                                 : step.value_norm,
                     step.epsilon);
    if (value < 0) head.rotate(turns);
    UNROLL for (int i = 0; i < 2 * Head::PAIRS; i++) if (Head::present(i)) at[Head::dimension(i)] =
        narrow(head.x[i]);
  }
}

#if IN_FLOATS
// A warp for each row. A lane scores one position of each 32, and sums every 32nd dimension.
extern "C" __global__ void __launch_bounds__(32 * PART_ROWS)
    attend(Attending step, const int2* parts) {
  constexpr int OWN = ceil_div(HEAD_SIZE, 32);
  int row = parts[blockIdx.x].x + threadIdx.x / 32, end = parts[blockIdx.x].y, head = blockIdx.y,
      lane = lane_id();
  if (row >= end) return;
  end = step.end_seen(row, end);
  const float2* query = (const float2*)step.query(row, head);
  float peak = LOWEST, total = 0, sums[OWN] = {};
  for (int first = step.first_seen(row); first < end; first += 32) {
    const float2* key = (const float2*)step.key(min(first + lane, end - 1), head / HEAD_GROUP);
    float score = 0;
    _Pragma("unroll 8") for (int d = 0; d < HEAD_SIZE / 2; d++) score +=
        query[d].x * key[d].x + query[d].y * key[d].y;
    score = first + lane < end ? score * step.scale + step.bias(head, first + lane - row) : LOWEST;
    float best = fmaxf(peak, lane_max(score)), shrink = expf(peak - best),
          weight = expf(score - best);
    peak = best, total = total * shrink + lane_sum(weight);
    UNROLL for (int i = 0; i < OWN; i++) {
      sums[i] *= shrink;
      _Pragma("unroll 8") for (int at = 0; at < 32; at++) sums[i] +=
          __shfl_sync(ALL_LANES, weight, at) *
          step.value(min(first + at, end - 1),
                     head / HEAD_GROUP)[min(32 * i + lane, HEAD_SIZE - 1)];
    }
  }
  total += sunk(step.sinks, head, peak * LOG2_E);
  float* to = step.output(row, head);
  UNROLL for (int i = 0; i < OWN; i++) if (32 * i + lane < HEAD_SIZE) to[32 * i + lane] =
      sums[i] / total;
  if (head == 0 && WIDTH + lane < STRIDE) to[WIDTH + lane] = 0;
}
#else
namespace flash {
// With no cache to match, a head is padded only for the tensor cores.
constexpr int DIMENSIONS = round_up(HEAD_SIZE, HEAD_SIZE > 256 ? 256 : 16),
              FLASH_TILES = PART_ROWS / 64;
#include "flash_warp.cuh"

// Copies a head of some rows, with zeros for those from `count` on.
template <int ROWS>
INLINE void fetch(uint16_t* to, const uint16_t* from, uint64_t stride, int count) {
  UNROLL for (int pass = 0; pass < ceil_div(ROWS * DIMENSIONS / 8, 128); pass++) {
    int i = 128 * pass + threadIdx.x;
    if (ROWS * DIMENSIONS / 8 % 128 != 0 && i >= ROWS * DIMENSIONS / 8) break;
    int row = i / (DIMENSIONS / 8), dimension = i % (DIMENSIONS / 8) * 8;
    bool present = row < count && dimension < HEAD_SIZE;
    const uint16_t* source = present ? from + row * stride + dimension : from;
    uint16_t* at = to + row * FLASH_STRIDE + dimension;
    if (HEAD_SIZE % 8 == 0)
      copy_or_clear(shared_address(at), source, present);
    else
      for (int k = 0; k < 8; k++) at[k] = present && dimension + k < HEAD_SIZE ? source[k] : 0;
  }
  commit_copies();
}

// The widest heads take a block for each part of their outputs.
extern "C" __global__ void __launch_bounds__(128) attend(Attending step, const int2* parts) {
  uint16_t *keys = staged + FLASH_ROWS * FLASH_STRIDE, *values = keys + FLASH_SPAN * FLASH_STRIDE;
  int first = parts[blockIdx.x].x, end = parts[blockIdx.x].y, head = blockIdx.y % QUERY_HEADS,
      from = blockIdx.y / QUERY_HEADS * FLASH_OUTPUTS, own = threadIdx.x / 32 * 16 * FLASH_TILES,
      shared = head / HEAD_GROUP;
  int start = step.first_seen(first), until = step.end_seen(min(first + FLASH_ROWS, end) - 1, end);
  bool works = first + own < end;
  let_next_start(), await_previous();
  fetch<FLASH_ROWS>(staged, step.query(first, head), STRIDE, end - first);
  fetch<FLASH_SPAN>(keys, step.key(start, shared), KEY_STRIDE, until - start);
  Flash warp;
  // Values arrive while keys are scored, and the next keys while values are summed.
  for (; start < until; start += FLASH_SPAN) {
    await_copies<0>();
    fetch<FLASH_SPAN>(values, step.value(start, shared), KEY_STRIDE, until - start);
    if (works) warp.score_keys(staged + own * FLASH_STRIDE, keys);
    if (works && (step.biases || step.window < end || start + FLASH_SPAN > until)) {
      UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) {
        UNROLL for (int i = 0; i < FLASH_SPAN / 4; i++) {
          int key = start + i / 2 * 8 + lane_id() % 4 * 2 + i % 2,
              distance = key - (first + own + 8 * r + lane_id() / 4);
          warp.score(r, i) = key < until && abs(distance) < step.window
                                 ? fmaf(step.bias(head, distance), 1 / step.scale, warp.score(r, i))
                                 : 2 * LOWEST;
        }
      }
    }
    await_copies<0>();
    if (int next = start + FLASH_SPAN; next < until)
      fetch<FLASH_SPAN>(keys, step.key(next, shared), KEY_STRIDE, until - next);
    if (works) warp.weigh(step.scale * LOG2_E), warp.sum_values(values + from);
  }

  UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) {
    float inverse = 1 / (lane_sum<1, 4>(warp.total[r]) +
                         sunk(step.sinks, head, warp.peak[r] * step.scale * LOG2_E));
    int row = first + own + 8 * r + lane_id() / 4;
    if (row >= end) continue;
    uint32_t* to = (uint32_t*)(step.output(row, head) + from);
    UNROLL for (int i = 0; i < FLASH_OUTPUTS / 8;
                i++) if (from + 8 * i + lane_id() % 4 * 2 < HEAD_SIZE) to[4 * i + lane_id() % 4] =
        pack_small(warp.sum(r, 2 * i) * inverse, warp.sum(r, 2 * i + 1) * inverse);
    for (int i = WIDTH / 2 + lane_id() % 4; blockIdx.y == 0 && i < STRIDE / 2; i += 4) to[i] = 0;
  }
}
}  // namespace flash
#endif
