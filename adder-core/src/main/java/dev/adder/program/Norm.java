package dev.adder.program;

import dev.adder.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/** RMS normalisation of a row, or layer normalisation if it is {@code centred} on its mean. */
public record Norm(Tensor weight, @Nullable Tensor bias, float epsilon, boolean centred) {
  public static Norm rms(Tensor weight, float epsilon) {
    return new Norm(weight, null, epsilon, false);
  }

  public static Norm unweighted(int width, float epsilon) {
    return rms(Tensor.filled(width, 1), epsilon);
  }

  /** Returns an RMS norm whose results are some times this one's. */
  public Norm times(float factor) {
    return rms(weight.mapped(value -> value * factor), epsilon);
  }
}
