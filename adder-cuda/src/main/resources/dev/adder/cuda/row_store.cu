// Moves rows between a program's buffers and a store, as RowStore.java says. The blocks along y
// share a row.
#include "tiles.cuh"

struct __align__(16) Listed { int token, from, to; };

// The list is in the host's memory, so one thread reads it for all.
INLINE Listed own_entry(const Listed* list) {
  __shared__ Listed own;
  if (threadIdx.x == 0) own = list[blockIdx.x];
  __syncthreads();
  return own;
}

extern "C" __global__ void feed_rows(const Listed* list, float* buffer, int width, int stored_width,
                                     const float* stored, const uint8_t* table, int embedded) {
  Listed own = own_entry(list);
  int stride = round_up(width, 32);
  stored += (uint64_t)own.from * stored_width, buffer += (uint64_t)blockIdx.x * stride;
  for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < stride; i += gridDim.y * blockDim.x)
    buffer[i] = i < embedded ? Format<TOKEN_FORMAT>::value(table, embedded, own.token, i)
                : i < width  ? stored[i - embedded]
                             : 0;
}

extern "C" __global__ void keep_rows(const Listed* list, const float* buffer, int width,
                                     int stored_width, float* stored) {
  Listed own = own_entry(list);
  if (own.to < 0) return;
  stored += (uint64_t)own.to * stored_width, buffer += (uint64_t)blockIdx.x * round_up(width, 32);
  for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < width; i += gridDim.y * blockDim.x)
    stored[i] = buffer[i];
}
