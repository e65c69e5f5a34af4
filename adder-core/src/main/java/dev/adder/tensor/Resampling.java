package dev.adder.tensor;

import java.util.Arrays;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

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

  /** Returns one output of this axis, as a blend of whole lines. */
  public float[] blend(int output, IntFunction<float[]> lines) {
    float[] sum = new float[0];
    for (int k = 0; k < weights[output].length; k++) {
      float[] line = lines.apply(firsts[output] + k);
      float weight = weights[output][k];
      if (k == 0) sum = new float[line.length];
      for (int i = 0; i < line.length; i++) sum[i] += weight * line[i];
    }
    return sum;
  }

  /** Resamples along a line of cells that have some channels each. */
  public float[] along(float[] line, int channels) {
    float[] out = new float[firsts.length * channels];
    for (int i = 0; i < firsts.length; i++) {
      for (int k = 0; k < weights[i].length; k++) {
        for (int c = 0; c < channels; c++)
          out[i * channels + c] += weights[i][k] * line[(firsts[i] + k) * channels + c];
      }
    }
    return out;
  }
}
