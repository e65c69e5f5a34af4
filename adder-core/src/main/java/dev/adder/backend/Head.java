package dev.adder.backend;

import dev.adder.program.Activation;
import dev.adder.program.Norm;
import dev.adder.program.Projection;
import dev.adder.program.Readout;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The layers of a {@link Readout}, run on the host: they take one row where a program takes
 * hundreds. Threads may share it.
 */
public final class Head {
  private final List<UnaryOperator<float[]>> layers;

  public Head(Readout readout) {
    layers = readout.head().stream().map(Head::bind).toList();
  }

  public float[] apply(float[] pooled) {
    float[] x = pooled;
    for (UnaryOperator<float[]> layer : layers) x = layer.apply(x);
    for (float value : x) {
      if (!Float.isFinite(value)) throw Sampler.notANumber();
    }
    return x;
  }

  /**
   * Returns a vector's first values at unit length. Zeros, which point nowhere, give the first
   * axis.
   */
  public static float[] unit(float[] vector, int width) {
    double squares = 0;
    for (int i = 0; i < width; i++) squares += (double) vector[i] * vector[i];
    double length = Math.sqrt(squares);
    float[] unit = new float[width];
    for (int i = 0; i < width; i++)
      unit[i] = length == 0 ? (i == 0 ? 1 : 0) : (float) (vector[i] / length);
    return unit;
  }

  private static UnaryOperator<float[]> bind(Readout.Layer layer) {
    return switch (layer) {
      case Readout.Dense dense -> bind(dense.projection(), dense.activation());
      case Readout.LayerNorm it -> bind(it.norm());
      case Readout.UnitLength _ -> x -> unit(x, x.length);
    };
  }

  // Column by column, since the compiler vectorises no sum along a row.
  private static UnaryOperator<float[]> bind(Projection projection, Activation activation) {
    Tensor weight = projection.weight();
    float[][] columns = new float[weight.columns()][weight.rows()];
    var decoder = new RowDecoder(weight);
    float[] values = new float[columns.length];
    for (int row = 0; row < weight.rows(); row++) {
      decoder.decode(row, values);
      for (int column = 0; column < columns.length; column++) columns[column][row] = values[column];
    }
    float[] bias = valuesOf(projection.bias(), weight.rows());
    return x -> {
      float[] y = bias.clone();
      for (int column = 0; column < columns.length; column++)
        addScaled(y, columns[column], x[column]);
      for (int i = 0; i < y.length; i++) y[i] = activation.apply(y[i]);
      return y;
    };
  }

  private static void addScaled(float[] sums, float[] values, float factor) {
    for (int i = 0; i < sums.length; i++) sums[i] += factor * values[i];
  }

  private static UnaryOperator<float[]> bind(Norm norm) {
    float[] weight = norm.weight().values();
    float[] bias = valuesOf(norm.bias(), weight.length);
    return x -> {
      double mean = IntStream.range(0, x.length).mapToDouble(i -> x[i]).sum() / x.length;
      double variance =
          IntStream.range(0, x.length).mapToDouble(i -> (x[i] - mean) * (x[i] - mean)).sum()
              / x.length;
      float[] y = bias.clone();
      for (int i = 0; i < y.length; i++)
        y[i] += (float) ((x[i] - mean) / Math.sqrt(variance + norm.epsilon()) * weight[i]);
      return y;
    };
  }

  private static float[] valuesOf(@Nullable Tensor bias, int length) {
    return bias == null ? new float[length] : bias.values();
  }
}
