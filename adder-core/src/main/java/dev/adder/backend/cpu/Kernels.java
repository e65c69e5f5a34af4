package dev.adder.backend.cpu;

import dev.adder.program.Activation;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;

/**
 * The hot loops. Every {@code long} is the address of memory from {@link #allocate}, or zero for
 * something optional, and the caller has checked all sizes.
 */
interface Kernels {
  int WIDEST_SPAN = 8;

  String name();

  /** Returns zeroed memory aligned to a cache line, which must be freed. */
  long allocate(long bytes);

  void free(long address, long bytes);

  /** Returns how {@link #multiply} wants its input for weights of a format. */
  Encoding encoding(WeightFormat format);

  /** Returns the type of a program's keys and values, which has the size of the program's own. */
  default WeightFormat cacheType(Program program) {
    return program.cacheType();
  }

  /** Interleaves up to a panel's rows, which are outside the heap, into zeroed memory. */
  void pack(long panel, MemorySegment source, int rows, int rowBytes, Panels layout);

  void normalise(
      long x, int width, long weight, long bias, float epsilon, boolean centred, long out);

  /** Encodes one token's row into the input for {@code tokens} tokens. */
  void encode(Encoding encoding, long row, int columns, long out, int token, int tokens);

  /** Multiplies one panel by every token's input, into {@code sums[token][row]}. */
  void multiply(WeightFormat format, long panel, int columns, long input, int tokens, long sums);

  /** Returns how many neighbouring panels it pays to multiply at once, for many tokens. */
  default int span(WeightFormat format) {
    return 1;
  }

  /** Multiplies up to a {@link #span} of panels, into {@code sums[panel][token][row]}. */
  default void multiplySpan(
      WeightFormat format, long panel, int panels, int columns, long input, int tokens, long sums) {
    multiply(format, panel, columns, input, tokens, sums);
  }

  /** Turns one panel's sums into outputs, as the product says; the stride is in floats. */
  void finish(
      long sums, long factors, long bias, Step.Product product, long out, int stride, int tokens);

  /** Rotates {@code count} neighbouring heads in place, by {@link Rotary#turns}. */
  void rotate(long heads, int count, int size, long turns, Rotary rotary);

  /** Stores one head's key and value at a position of that head's part of a page. */
  void appendKv(WeightFormat type, int size, long key, long value, long page, int position);

  /** Does the same for neighbouring heads. */
  default void appendKv(
      WeightFormat type, int size, long key, long value, long page, int position, int heads) {
    for (long i = 0; i < heads; i++)
      appendKv(
          type,
          size,
          key + 4 * i * size,
          value + 4 * i * size,
          page + i * AttentionShape.headBytes(type, size),
          position);
  }

  /**
   * Attends for neighbouring query heads of consecutive tokens, the first at {@code position}. They
   * share one KV head, which is {@code offset} bytes into each page in the table. With a {@code
   * length} above zero, each also looks ahead, in a sequence of that length.
   */
  void attend(
      AttentionShape shape,
      int firstHead,
      long queries,
      long outputs,
      int heads,
      int tokens,
      int position,
      long pageTable,
      long offset,
      int length);

  /**
   * Adds an input to an output or multiplies it in, and scales that. A step of zero repeats one
   * input.
   */
  default void elementwise(long input, int step, long out, int width, boolean adds, float scale) {
    PlainKernels.elementwise(input, step, out, width, adds, scale);
  }

  /**
   * Convolves some channels of one position, and moves their state on from {@code earlier}, which
   * may be the same memory, or zero for zeros. Taps and positions are {@code stride} floats apart.
   */
  default void convolve(
      long input,
      long taps,
      long earlier,
      long state,
      int length,
      int stride,
      int width,
      Activation activation,
      long out) {
    PlainKernels.convolve(input, taps, earlier, state, length, stride, width, activation, out);
  }

  /** Takes one head of a delta rule on by one position, with its states as in {@link #convolve}. */
  default void deltaRule(
      long earlier,
      long state,
      int size,
      long query,
      long key,
      long value,
      float decay,
      float strength,
      long out) {
    PlainKernels.deltaRule(earlier, state, size, query, key, value, decay, strength, out);
  }

  /** The factors on a state, on a value that joins it, and on one that passes it by. */
  record Scan(float decay, float time, float skip) {}

  /** Does the same for Mamba-2, whose values are {@code width} long. */
  default void scan(
      long earlier,
      long state,
      int size,
      int width,
      long query,
      long key,
      long value,
      Scan factors,
      long out) {
    PlainKernels.scan(earlier, state, size, width, query, key, value, factors, out);
  }

  /**
   * Gives the dot product of an input with each of some rows, which are {@code stride} floats
   * apart.
   */
  default void dotRows(long rows, int count, int stride, long input, int columns, long out) {
    PlainKernels.dotRows(rows, count, stride, input, columns, out);
  }

  /** Adds a weighted sum of such rows to whole panels of outputs. */
  default void addRows(long rows, int count, int stride, long weights, int width, long out) {
    PlainKernels.addRows(rows, count, stride, weights, width, out);
  }
}
