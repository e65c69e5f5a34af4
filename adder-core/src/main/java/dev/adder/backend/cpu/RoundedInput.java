package dev.adder.backend.cpu;

import static dev.adder.backend.cpu.Allocations.ALL;
import static dev.adder.backend.cpu.Panels.GROUP;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

/** Rounds inputs to eight bits in Java, in the groups of 12 words that inputs.h describes. */
final class RoundedInput {
  static final int GROUP_WORDS = 12;
  static final int SCALE = 8;
  static final int MINUS_SUM = 10;
  static final int MINUS_FIRST_SUM = 11;
  private static final int CHUNK = Encoding.INT8.chunkColumns();

  private RoundedInput() {}

  /** Returns the word that holds a column's code, from the start of its chunk. */
  static int word(int column) {
    return column / GROUP * GROUP_WORDS + column % GROUP / 4;
  }

  static long address(long input, int column, int token, int tokens) {
    return input
        + 4 * (((long) (column / CHUNK) * tokens + token) * word(CHUNK) + word(column % CHUNK));
  }

  /**
   * With {@code rest}, it encodes what a first rounding leaves. Quantised rows are whole groups.
   */
  static void encode(boolean rest, long row, int columns, long out, int token, int tokens) {
    float[] values = new float[GROUP];
    for (int first = 0; first < columns; first += GROUP) {
      for (int i = 0; i < GROUP; i++) values[i] = VectorKernels.get(row, (long) first + i);
      round(values, address(out, first, token, tokens));
      if (rest) round(values, address(out, first, token, tokens));
    }
  }

  // Leaves what it rounds away in the array.
  private static void round(float[] values, long to) {
    int largest = 0;
    for (float value : values)
      largest = Math.max(largest, Float.floatToRawIntBits(Math.abs(value)));
    float peak = Float.intBitsToFloat(largest);
    float inverse = peak > 1e-30f ? 127 / peak : 0;
    float scale = peak / 127;
    int minusSum = 0;
    for (int i = 0; i < GROUP; i++) {
      if (i == GROUP / 2) ALL.set(JAVA_INT_UNALIGNED, to + 4 * MINUS_FIRST_SUM, minusSum);
      // Adding 1.5 * 2^23 rounds, and leaves the integer in the low bits.
      byte code = (byte) Float.floatToRawIntBits(values[i] * inverse + 0x1.8p23f);
      ALL.set(JAVA_BYTE, to + i, code);
      values[i] -= scale * code;
      minusSum -= code;
    }
    VectorKernels.set(to, SCALE, scale);
    ALL.set(JAVA_INT_UNALIGNED, to + 4 * MINUS_SUM, minusSum);
  }
}
