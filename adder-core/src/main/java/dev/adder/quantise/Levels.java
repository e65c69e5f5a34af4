package dev.adder.quantise;

import dev.adder.tensor.BlockLayout;
import dev.adder.tensor.WeightFormat;

/** The integers that a format's scale multiplies. */
final class Levels {
  final int lowest;
  final int highest;
  final int count;
  private final int[] table;
  // For an uneven table: the nearest entry to each half step of its range.
  private final float[] nearest;
  private final float[] codes;

  Levels(WeightFormat format) {
    BlockLayout layout = BlockLayout.of(format);
    BlockLayout.Code code = layout.codes().getFirst();
    table = layout.levels();
    count = code.count();
    // llama.cpp never writes -128, so its kernels are not held to it.
    lowest = table.length > 0 ? table[0] : format == WeightFormat.Q8_0 ? -127 : -code.offset();
    highest = table.length > 0 ? table[count - 1] : count - 1 - code.offset();
    nearest = new float[table.length == 0 ? 0 : 2 * (highest - lowest) + 1];
    codes = new float[nearest.length];
    for (int i = 0, best = 0; i < nearest.length; i++) {
      if (best + 1 < count && i + 2 * lowest >= table[best] + table[best + 1]) best++;
      nearest[i] = table[best];
      codes[2 * (table[best] - lowest)] = best;
    }
  }

  void nearest(float[] x, float[] bias, float[] inverse, float[] out) {
    if (table.length == 0) {
      Lanes.nearest(x, bias, inverse, lowest, highest, out);
      return;
    }
    for (int i = 0; i < out.length; i++)
      out[i] = nearest[Math.clamp((int) (2 * (x[i] * inverse[i] - lowest)), 0, nearest.length - 1)];
  }

  /** Does the same on a grid that was made to fit the values. */
  void nearestOfSmall(float[] x, float[] bias, float[] inverse, float[] out) {
    if (table.length == 0) Lanes.nearestOfSmall(x, bias, inverse, lowest, highest, out);
    else nearest(x, bias, inverse, out);
  }

  /** Replaces levels by the values of their codes. */
  void toCodes(float[] levels) {
    for (int i = 0; table.length > 0 && i < levels.length; i++)
      levels[i] = codes[2 * ((int) levels[i] - lowest)];
  }
}
