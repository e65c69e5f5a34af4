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
 * @param exactWeights the same, before they were rounded
 */
public record Resampling(int[] firsts, float[][] weights, double[][] exactWeights) {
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

  public static Resampling lanczos(int from, int to) {
    return of(
        from,
        to,
        3,
        x ->
            x == 0
                ? 1
                : x < 3
                    ? 3
                        * Math.sin(Math.PI * x)
                        * Math.sin(Math.PI * x / 3)
                        / (Math.PI * Math.PI * x * x)
                    : 0);
  }

  /**
   * Interpolates between two neighbours, with the first and the last output at the first and the
   * last input.
   */
  public static Resampling cornerToCorner(int from, int to) {
    int[] firsts = new int[to];
    double[][] weights = new double[to][];
    for (int i = 0; i < to; i++) {
      double at = (double) i * (from - 1) / Math.max(1, to - 1);
      firsts[i] = (int) at;
      weights[i] = at == firsts[i] ? new double[] {1} : new double[] {1 - at % 1, at % 1};
    }
    return of(firsts, weights);
  }

  private static Resampling of(int from, int to, int reach, DoubleUnaryOperator filter) {
    double scale = (double) from / to;
    double stretch = Math.max(1, scale);
    int[] firsts = new int[to];
    double[][] weights = new double[to][];
    for (int i = 0; i < to; i++) {
      double centre = scale * (i + 0.5);
      firsts[i] = Math.max(0, (int) (centre - reach * stretch + 0.5));
      double[] raw =
          IntStream.range(firsts[i], Math.min(from, (int) (centre + reach * stretch + 0.5)))
              .mapToDouble(at -> filter.applyAsDouble(Math.abs(at + 0.5 - centre) / stretch))
              .toArray();
      double total = Arrays.stream(raw).sum();
      weights[i] = Arrays.stream(raw).map(weight -> weight / total).toArray();
    }
    return of(firsts, weights);
  }

  private static Resampling of(int[] firsts, double[][] exact) {
    float[][] rounded = new float[exact.length][];
    for (int i = 0; i < exact.length; i++) {
      rounded[i] = new float[exact[i].length];
      for (int k = 0; k < exact[i].length; k++) rounded[i][k] = (float) exact[i][k];
    }
    return new Resampling(firsts, rounded, exact);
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
