// The kernels that move weights in and results out. The generated text after this names the formats
// in use.
#include "tiles.cuh"

// Moves rows as a file stores them into zeroed tiles, one thread for each byte. It notes whether
// any row of FP8 has several scales.
template <int F>
INLINE void pack(uint8_t* matrix, const uint8_t* source, int columns, int first_row, int row_bytes,
                 int bytes, int* uneven) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= bytes) return;
  int at = index % row_bytes, in_block = at % Format<F>::BYTES;
  if (F == FP8 && in_block < Format<F>::NARROW_BYTES &&
      source[index] != source[index - at + in_block])
    *uneven = 1;
  slice s = Format<F>::block(matrix, columns, first_row + index / row_bytes, at / Format<F>::BYTES);
  *const_cast<uint8_t*>(byte_address(s, in_block)) = source[index];
}

#define PACK(F)                                                                               \
  extern "C" __global__ void pack_##F(uint8_t* matrix, const uint8_t* source, int columns,    \
                                      int first_row, int row_bytes, int bytes, int* uneven) { \
    pack<F>(matrix, source, columns, first_row, row_bytes, bytes, uneven);                    \
  }

struct Reduction {
  REDUCTION_FIELDS;
};

// A block makes 128 columns of one row from a run of rows.
extern "C" __global__ void reduce_rows(const float* rows, const Reduction* reductions, float* out,
                                       int stride) {
  Reduction own = reductions[blockIdx.x];
  int column = blockIdx.y * blockDim.x + threadIdx.x;
  if (column >= stride) return;
  rows += (uint64_t)own.first * stride + column;
  float result = own.takes_largest ? rows[0] : 0;
  _Pragma("unroll 8") for (int i = 0; i < own.count; i++) {
    float x = rows[(uint64_t)i * stride];
    // Unlike fmaxf, this keeps a NaN for the host to report.
    result = !own.takes_largest     ? fmaf(x, fmaf(own.slope, i, own.weight), result)
             : x > result || x != x ? x
                                    : result;
  }
  out[(uint64_t)blockIdx.x * stride + column] = result;
}

// Reads memory as fast as the device can, to give benchmarks their ceiling.
extern "C" __global__ void read_all(const uint4* memory, uint64_t count, uint32_t* never) {
  uint32_t mixed = 0;
  _Pragma("unroll 8") for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count;
                           i += gridDim.x * blockDim.x) {
    uint4 bits = __ldcs(memory + i);
    mixed += bits.x ^ bits.y ^ bits.z ^ bits.w;
  }
  if (never) *never = mixed;
}
