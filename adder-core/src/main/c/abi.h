// Made from Java's definitions by AbiTest, with -Dadder.generate=true.
// clang-format off
#pragma once
typedef enum { F32 = 0, F16 = 1, BF16 = 2, Q4_G64 = 3, Q5_G64 = 4, Q6_G64 = 5, W8_G32 = 6, Q4_0 = 7, Q4_1 = 8, Q5_0 = 9, Q5_1 = 10, Q8_0 = 11, Q2_K = 12, Q3_K = 13, Q4_K = 14, Q5_K = 15, Q6_K = 16, IQ4_NL = 17, IQ4_XS = 18, MXFP4 = 19, FP8 = 20, TQ2_0 = 21, IQ1_S = 22, IQ1_M = 23, IQ2_XXS = 24, IQ2_XS = 25, IQ2_S = 26, IQ3_XXS = 27, IQ3_S = 28 } format;
typedef enum { IDENTITY = 0, SILU = 1, GELU_TANH = 2, GELU = 3, RELU = 4, SIGMOID = 5, TANH = 6, LIMITED_SILU = 7, LIMITED_PLUS_ONE = 8, SQUARED_RELU = 9 } activation;
typedef enum { AS_F32 = 0, AS_BF16 = 1, AS_INT8 = 2, AS_INT8_REST = 3 } encoding;
enum { PANEL = 32, GROUP = 32, PAGE = 64, MAX_HEAD = 576, MAX_QUERIES = 32 };
enum { F32_CHUNK = 4, BF16_CHUNK = 8, INT8_CHUNK = 16 };
#define ATTENTION_SHAPE_FIELDS word type, head_size, window, scale_bits, query_stride, output_stride, sinks, biases, reach, cap_bits
