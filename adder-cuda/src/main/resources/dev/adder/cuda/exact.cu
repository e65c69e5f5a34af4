// The arithmetic of Exact.java, operation for operation: each sum is one thread's loop in index
// order, and no multiplication is fused unless it says so. Activations are BF16 values in floats.
#include "heads.cuh"
#include "tiles.cuh"

INLINE float rounded(float x) { return unpack_bf16(pack_bf16(x, 0)).x; }
INLINE float times(float a, float b) { return __fmul_rn(a, b); }
INLINE float plus(float a, float b) { return __fadd_rn(a, b); }

INLINE float exponential(float x) {
  x = fminf(88, fmaxf(-87, x));
  float n = rintf(times(x, LOG2_E)), r = fmaf(n, 2.12194440e-4f, fmaf(n, -0.693359375f, x)),
        sum = 1.f / 5040;
  const float taylor[] = {1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2, 1, 1};
  UNROLL for (int i = 0; i < 7; i++) sum = fmaf(sum, r, taylor[i]);
  return times(sum, __int_as_float(((int)n + 127) << 23));
}

INLINE float activate_exactly(int kind, float x) {
  if (kind == IDENTITY) return x;
  float u = kind == SILU ? x : times(x, fmaf(times(x, x), 0.0713548163f, 1.59576912f));
  return rounded(x / plus(1, exponential(-u)));
}

// Every thread of the block works out the statistics, and then writes its share.
INLINE void normalise_row(const float* x, int width, const float* weight, const float* bias,
                          float epsilon, float* out) {
  float mean = 0, squares = 0;
  for (int i = 0; bias && i < width; i++) mean = plus(mean, x[i]);
  mean /= width;
  for (int i = 0; i < width; i++) squares = fmaf(plus(x[i], -mean), plus(x[i], -mean), squares);
  float factor = 1 / sqrtf(plus(squares / width, epsilon));
  __syncthreads();
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    float y = times(plus(x[i], -mean), factor);
    out[i] = rounded(bias ? fmaf(y, weight[i], bias[i]) : times(rounded(y), weight[i]));
  }
  __syncthreads();
}

extern "C" __global__ void embed(const uint8_t* tokens, const uint8_t* positions, const int2* rows,
                                 float* out, int width, float scale) {
  int2 row = rows[blockIdx.x];
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    float position = POSITION_FORMAT == NO_FORMAT ? 0
                     : Format < POSITION_FORMAT == NO_FORMAT
                         ? BF16
                         : POSITION_FORMAT > ::value(positions, width, row.y, i);
    out[blockIdx.x * round_up(width, 32) + i] = rounded(plus(
        rounded(times(Format<TOKEN_FORMAT>::value(tokens, width, row.x, i), scale)), position));
  }
}

extern "C" __global__ void normalise(const float* in, const int* list, const float* weight,
                                     const float* bias, float* out, int width, float epsilon) {
  int stride = round_up(width, 32);
  normalise_row(in + (list ? list[blockIdx.x] : blockIdx.x) * stride, width, weight, bias, epsilon,
                out + blockIdx.x * stride);
}

INLINE float dot_row(const uint8_t* matrix, int columns, int row, const float* x) {
  float sum = 0;
  _Pragma("unroll 2") for (int first = 0; first < columns; first += GROUP) {
    float w[GROUP];
    Format<BF16>::values(Format<BF16>::block(matrix, columns, row, first / GROUP), 0, w);
    UNROLL for (int i = 0; i < GROUP; i++) if (first + i < columns) sum =
        fmaf(w[i], x[first + i], sum);
  }
  return sum;
}

extern "C" __global__ void project(const float* in, const uint8_t* weight, const uint8_t* factor,
                                   const float* bias, float* out, int columns, int width,
                                   int activation, int accumulate, float scale) {
  int i = blockIdx.y * blockDim.x + threadIdx.x;
  if (i >= width) return;
  const float* x = in + blockIdx.x * round_up(columns, 32);
  float* to = out + blockIdx.x * round_up(width, 32) + i;
  float y = rounded(times(activate_exactly(activation, rounded(plus(dot_row(weight, columns, i, x),
                                                                    bias ? bias[i] : 0))),
                          scale));
  if (factor) y = rounded(times(y, rounded(dot_row(factor, columns, i, x))));
  *to = accumulate ? rounded(plus(*to, y)) : y;
}

constexpr int QUERY_STRIDE = round_up(QUERY_HEADS * HEAD_SIZE, 32),
              KEY_STRIDE = round_up(KEY_HEADS * HEAD_SIZE, 32);

// One block for each head of a row's queries, then of its keys. The turns come from the host.
extern "C" __global__ void append_kv(float* queries, float* keys, const float* values,
                                     uint8_t* const* pages, const float* turns,
                                     const float* query_norm, const float* key_norm,
                                     int first_position, int slot, float epsilon) {
  int row = blockIdx.x, key_head = (int)blockIdx.y - QUERY_HEADS, i = threadIdx.x;
  float* head = key_head < 0 ? queries + row * QUERY_STRIDE + blockIdx.y * HEAD_SIZE
                             : keys + row * KEY_STRIDE + key_head * HEAD_SIZE;
  if (HEAD_NORMS)
    normalise_row(head, HEAD_SIZE, key_head < 0 ? query_norm : key_norm, nullptr, epsilon, head);
  if (turns && i < ROTARY_PAIRS) {
    float *first = head + (ROTARY_INTERLEAVED ? 2 * i : i),
          *second = first + (ROTARY_INTERLEAVED ? 1 : ROTARY_PAIRS);
    float a = *first, b = *second, cosine = rounded(turns[2 * ROTARY_PAIRS * row + i]),
          sine = rounded(turns[2 * ROTARY_PAIRS * row + ROTARY_PAIRS + i]);
    *first = rounded(plus(rounded(times(a, cosine)), -rounded(times(b, sine))));
    *second = rounded(plus(rounded(times(b, cosine)), rounded(times(a, sine))));
  }
  __syncthreads();
  if (key_head < 0 || i >= HEAD_SIZE) return;
  uint8_t* cached = cached_key(pages, slot, key_head, first_position + row);
  ((uint16_t*)cached)[i] = to_half(head[i]);
  ((uint16_t*)(cached + CACHE_VALUES))[i] =
      to_half(values[row * KEY_STRIDE + key_head * HEAD_SIZE + i]);
}

// One block of 256 threads for each head of a row. It scores every position three times, for the
// peak, the total and the weights, so that it needs no room for all the scores.
extern "C" __global__ void attend(const float* queries, float* outputs, uint8_t* const* pages,
                                  int first_position, int slot, int window, float scale) {
  __shared__ float scores[256];
  int at = blockIdx.x * QUERY_STRIDE + blockIdx.y * HEAD_SIZE,
      end = first_position + blockIdx.x + 1;
  auto cached = [&](int position) {
    return (const uint16_t*)cached_key(pages, slot, blockIdx.y / HEAD_GROUP, position);
  };
  float peak = LOWEST, total = 0, sum = 0;
  for (int pass = 0; pass < 3; pass++) {
    for (int start = max(0, end - window); start < end; start += 256) {
      int count = min(256, end - start);
      __syncthreads();
      if (threadIdx.x < count) {
        const uint16_t* key = cached(start + threadIdx.x);
        float score = 0;
        for (int d = 0; d < HEAD_SIZE; d++) score = fmaf(queries[at + d], from_half(key[d]), score);
        score = rounded(times(rounded(score), scale));
        scores[threadIdx.x] = pass == 0   ? score
                              : pass == 1 ? exponential(plus(score, -peak))
                                          : rounded(exponential(plus(score, -peak)) / total);
      }
      __syncthreads();
      for (int i = 0; i < count; i++) {
        if (pass == 0)
          peak = fmaxf(peak, scores[i]);
        else if (pass == 1)
          total = plus(total, scores[i]);
        else if (threadIdx.x < HEAD_SIZE)
          sum = fmaf(scores[i], from_half(cached(start + i)[CACHE_VALUES / 2 + threadIdx.x]), sum);
      }
    }
  }
  if (threadIdx.x < HEAD_SIZE) outputs[at + threadIdx.x] = rounded(sum);
}
