package dev.adder.io;

import java.util.Arrays;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Antialiased resampling along one axis, as PyTorch does it.
 *
 * @param firsts the first input of each output
 * @param weights the weights of that input and the following ones
 */
public record Resampling(int[] firsts, float[][] weights) {
  public static Resampling linear(int from, int to) {
    return of(from, to, 1, x -> Math.max(0, 1 - x));
  }

  public static Resampling cubic(int from, int to) {
    return of(
        from,
        to,
        2,
        x -> x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0);
  }

  private static Resampling of(int from, int to, int reach, DoubleUnaryOperator filter) {
    double scale = (double) from / to;
    double stretch = Math.max(1, scale);
    var result = new Resampling(new int[to], new float[to][]);
    for (int i = 0; i < to; i++) {
      double centre = scale * (i + 0.5);
      int first = Math.max(0, (int) (centre - reach * stretch + 0.5));
      double[] raw =
          IntStream.range(first, Math.min(from, (int) (centre + reach * stretch + 0.5)))
              .mapToDouble(at -> filter.applyAsDouble(Math.abs(at + 0.5 - centre) / stretch))
              .toArray();
      double total = Arrays.stream(raw).sum();
      result.firsts[i] = first;
      result.weights[i] = new float[raw.length];
      for (int k = 0; k < raw.length; k++) result.weights[i][k] = (float) (raw[k] / total);
    }
    return result;
  }

  /** Fills an array with one output of this axis, as a blend of whole lines, and returns it. */
  public float[] blend(int output, IntFunction<float[]> lines, float[] sum) {
    Arrays.fill(sum, 0);
    for (int k = 0; k < weights[output].length; k++)
      addScaled(sum, lines.apply(firsts[output] + k), weights[output][k]);
    return sum;
  }

  private static void addScaled(float[] sum, float[] line, float weight) {
    for (int i = 0; i < sum.length; i++) sum[i] += weight * line[i];
  }

  /** Returns the most inputs that an output has. */
  public int reach() {
    return Stream.of(weights).mapToInt(each -> each.length).max().orElseThrow();
  }

  /** Resamples along a line of cells that have some channels each. */
  public float[] along(float[] line, int channels) {
    float[] out = new float[firsts.length * channels];
    for (int i = 0; i < firsts.length; i++) {
      float[] own = weights[i];
      for (int c = 0; c < channels; c++) {
        float sum = 0;
        for (int k = 0; k < own.length; k++) sum += own[k] * line[(firsts[i] + k) * channels + c];
        out[i * channels + c] = sum;
      }
    }
    return out;
  }
}
