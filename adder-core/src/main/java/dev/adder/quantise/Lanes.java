package dev.adder.quantise;

import dev.adder.tensor.BlockLayout;

/**
 * The hot loops of rounding. An array holds one column of many rows, which never affect each other,
 * and each loop is plain enough for the JIT to vectorise.
 */
final class Lanes {
  // Adding this leaves a float no bits for a fraction.
  private static final float WHOLE = 0x1.8p23f;

  /** The bits below a cost, in which {@link #keepLeast} notes whose it is. */
  static final int TAG_BITS = 10;

  static final int HIGHEST_COST = Integer.MAX_VALUE >> TAG_BITS;

  private Lanes() {}

  /** Adds the first {@code count} arrays, each times its factor. */
  static void addScaled(float[] sums, float[][] arrays, float[] factors, int count) {
    int k = 0;
    for (; k + 4 <= count; k += 4)
      addFour(
          sums,
          arrays[k],
          arrays[k + 1],
          arrays[k + 2],
          arrays[k + 3],
          factors[k],
          factors[k + 1],
          factors[k + 2],
          factors[k + 3]);
    for (; k < count; k++)
      addFour(sums, arrays[k], arrays[k], arrays[k], arrays[k], factors[k], 0, 0, 0);
  }

  private static void addFour(
      float[] sums,
      float[] a,
      float[] b,
      float[] c,
      float[] d,
      float fa,
      float fb,
      float fc,
      float fd) {
    for (int i = 0; i < sums.length; i++)
      sums[i] += (a[i] * fa + b[i] * fb) + (c[i] * fc + d[i] * fd);
  }

  /** Finds the whole number within bounds that is nearest to {@code (x - bias) * inverse}. */
  static void nearest(
      float[] x, float[] bias, float[] inverse, float lowest, float highest, float[] out) {
    for (int i = 0; i < out.length; i++)
      out[i] = Math.min(highest, Math.max(lowest, (x[i] - bias[i]) * inverse[i])) + WHOLE - WHOLE;
  }

  /**
   * Does the same several times faster, for quotients that are known to be near the bounds or
   * within.
   */
  static void nearestOfSmall(
      float[] x, float[] bias, float[] inverse, float lowest, float highest, float[] out) {
    for (int i = 0; i < out.length; i++) {
      float v = (x[i] - bias[i]) * inverse[i];
      out[i] =
          (Math.abs(v - lowest) - Math.abs(v - highest) + (lowest + highest)) * 0.5f
              + WHOLE
              - WHOLE;
    }
  }

  /** Keeps the lesser of each cost and the whole part of {@code base + constant - a * b}. */
  static void keepLeast(int[] least, int tag, float[] base, float constant, float[] a, float[] b) {
    for (int i = 0; i < least.length; i++) {
      int cost = Math.min(HIGHEST_COST, (int) (base[i] + constant - a[i] * b[i]));
      least[i] = Math.min(least[i], cost << TAG_BITS | tag);
    }
  }

  static void addProducts(float[] sums, float weight, float[] a, float[] b) {
    for (int i = 0; i < sums.length; i++) sums[i] += weight * a[i] * b[i];
  }

  static void addSquaresAndProducts(
      float[] squares, float[] products, float weight, float[] a, float[] b) {
    for (int i = 0; i < squares.length; i++) {
      float weighted = weight * a[i];
      float square = squares[i] + weighted * a[i];
      float product = products[i] + weighted * b[i];
      squares[i] = square;
      products[i] = product;
    }
  }

  static void errors(float[] x, float[] levels, float[] scale, float[] bias, float[] out) {
    for (int i = 0; i < out.length; i++) out[i] = x[i] - (levels[i] * scale[i] + bias[i]);
  }

  static void widen(float[] lows, float[] highs, float[] x) {
    // Math.min and Math.max are slow, for their care of NaN; an error in the last bit is no harm
    // here.
    for (int i = 0; i < x.length; i++) lows[i] = (lows[i] + x[i] - Math.abs(lows[i] - x[i])) * 0.5f;
    for (int i = 0; i < x.length; i++)
      highs[i] = (highs[i] + x[i] + Math.abs(highs[i] - x[i])) * 0.5f;
  }

  /** Copies eight rows into columns, from some row on. A loop over the eight is much slower. */
  static void transposeEight(float[][] rows, float[][] columns, int first) {
    for (int i = 0; i < columns.length; i++) {
      float[] column = columns[i];
      column[first + 7] = rows[7][i];
      column[first] = rows[0][i];
      column[first + 1] = rows[1][i];
      column[first + 2] = rows[2][i];
      column[first + 3] = rows[3][i];
      column[first + 4] = rows[4][i];
      column[first + 5] = rows[5][i];
      column[first + 6] = rows[6][i];
    }
  }

  static float[] inverses(float[] scales) {
    float[] out = new float[scales.length];
    for (int i = 0; i < out.length; i++) out[i] = Math.abs(scales[i]) < 1e-30f ? 0 : 1 / scales[i];
    return out;
  }

  /**
   * Puts a code's two fields into the bytes of a block, which are held as {@code bytes[byte][row]}.
   */
  static void store(BlockLayout.Code code, float[] values, int[][] bytes) {
    storeBits(values, code.offset(), code.flip(), 0, code.low(), bytes[code.low().at()]);
    if (code.high().width() > 0)
      storeBits(
          values,
          code.offset(),
          code.flip(),
          code.low().width(),
          code.high(),
          bytes[code.high().at()]);
  }

  private static void storeBits(
      float[] values, int offset, int flip, int from, BlockLayout.Bits bits, int[] out) {
    int mask = (1 << bits.width()) - 1;
    int shift = bits.shift();
    for (int i = 0; i < out.length; i++)
      out[i] |= ((((int) values[i] + offset) ^ flip) >> from & mask) << shift;
  }
}
