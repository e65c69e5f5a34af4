// The entry points, compiled once for each instruction set and named adder_FUNCTION_ISA.
// Kernels.java documents them.
#include "adapters.h"
#include "attention.h"
#include "dense.h"
#include "recurrent.h"
#ifdef __AMX_BF16__
#include "amx_products.h"
#else
#include "quantised.h"
#endif

#define JOIN(name, isa) adder_##name##_##isa
#define NAMED(name, isa) JOIN(name, isa)
#define ENTRY(name) EXPORT void NAMED(name, ISA)

ENTRY(normalise)
(const float* x, word width, const float* weight, const float* bias, word epsilon, word centred,
 float* out) {
  normalise(x, width, weight, bias, float_from_bits(epsilon), (int)centred, out);
}

ENTRY(encode)(word kind, const float* row, word columns, void* out, word token, word tokens) {
  encode_row((encoding)kind, row, columns, out, token, tokens);
}

ENTRY(multiply)
(word f, const uint8_t* panel, word columns, const void* input, word tokens, float* sums,
 word panels) {
  word groups = (columns + GROUP - 1) / GROUP;
  switch ((format)f) {
    case F32:
      return multiply_dense(F32, panel, groups, input, tokens, sums);
    case F16:
      return multiply_dense(F16, panel, groups, input, tokens, sums);
#define CASE(name, ...) \
  case name:            \
    return multiply_##name(panel, panels, groups, input, tokens, sums);
#ifdef __AMX_BF16__
      CASE(BF16, )
      CASE(FP8, )
#else
    case BF16:
      return multiply_dense(BF16, panel, groups, input, tokens, sums);
    case FP8:
      return multiply_dense(FP8, panel, groups, input, tokens, sums);
#endif
      QUANTISED_FORMATS(CASE)
  }
}

ENTRY(finish)
(const float* sums, const float* factors, const float* bias, word kind, word scale, word accumulate,
 float* out, word stride, word tokens) {
  finish_panel(sums, factors, bias, (activation)kind, float_from_bits(scale), (int)accumulate, out,
               stride, tokens);
}

ENTRY(rotate)
(float* heads, word count, word size, const float* turns, word pairs, word interleaved) {
  for (word head = 0; head < count; head++)
    rotate_head(heads + head * size, turns, pairs, (int)interleaved);
}

ENTRY(append_kv)
(word type, word size, const float* key, const float* value, uint8_t* page, word position,
 word heads, word head_bytes) {
  for (word i = 0; i < heads; i++)
    append_kv((format)type, size, key + i * size, value + i * size, page + i * head_bytes,
              position);
}

// A call has nine words at most, so the tokens are the upper half of `counts`, and the heads the
// lower.
ENTRY(attend)
(const attention_shape* shape, const float* queries, float* outputs, word counts, word first_head,
 word position, const uint8_t* const* pages, word offset, word length) {
  attend(shape, queries, outputs, (int32_t)counts, counts >> 32, position, pages, offset, length,
         first_head);
}

ENTRY(elementwise)(const float* input, word step, float* out, word width, word adds, word scale) {
  elementwise(input, step, out, width, (int)adds, float_from_bits(scale));
}

ENTRY(convolve)
(const float* input, const float* taps, const float* earlier, float* state, word length,
 word stride, word width, word kind, float* out) {
  convolve(input, taps, earlier, state, length, stride, width, (activation)kind, out);
}

ENTRY(delta_rule)
(const float* earlier, float* state, word size, const float* query, const float* key,
 const float* value, word decay, word strength, float* out) {
  delta_rule(earlier, state, size, query, key, value, float_from_bits(decay),
             float_from_bits(strength), out);
}

// The values' width and the time step are the upper halves of their words.
ENTRY(scan)
(const float* earlier, float* state, word sizes, const float* query, const float* key,
 const float* value, word decay_and_time, word skip, float* out) {
  scan(earlier, state, (int32_t)sizes, sizes >> 32, query, key, value,
       float_from_bits(decay_and_time), float_from_bits(decay_and_time >> 32),
       float_from_bits(skip), out);
}

ENTRY(dot_rows)
(const float* rows, word count, word stride, const float* x, word columns, float* out) {
  dot_rows(rows, count, stride, x, columns, out);
}

ENTRY(add_rows)
(const float* rows, word count, word stride, const float* weights, word width, float* out) {
  add_rows(rows, count, stride, weights, width, out);
}
