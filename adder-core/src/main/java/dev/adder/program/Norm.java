package dev.adder.program;

import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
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

  /** Returns the weights and biases of those norms that are there. */
  static List<Tensor> tensorsOf(@Nullable Norm... norms) {
    return Stream.of(norms)
        .filter(Objects::nonNull)
        .flatMap(norm -> Stream.of(norm.weight(), norm.bias()))
        .filter(Objects::nonNull)
        .toList();
  }
}
