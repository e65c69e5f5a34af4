package dev.adder.program;

import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A model from any number of images of one size to some maps of each. */
public record ViewProgram(Grid input, List<ViewStep> steps, List<Grid> outputs) {
  public <T extends ViewStep> List<T> stepsOf(Class<T> kind) {
    return steps.stream().filter(kind::isInstance).map(kind::cast).toList();
  }

  public int longestSide() {
    return Math.max(input.lines(), input.columns());
  }

  /** Returns each matrix once. */
  public List<Tensor> matrices() {
    return stepsOf(ViewStep.Project.class).stream()
        .map(step -> step.projection().weight())
        .distinct()
        .toList();
  }

  /** Returns every other tensor once, as a vector of FP32 values. */
  public List<Tensor> vectors() {
    return steps.stream()
        .flatMap(ViewProgram::vectorsOf)
        .filter(Objects::nonNull)
        .distinct()
        .toList();
  }

  private static Stream<@Nullable Tensor> vectorsOf(ViewStep step) {
    return switch (step) {
      case ViewStep.Normalise it -> vectorsOf(it.norm());
      case ViewStep.NormaliseGroups it -> vectorsOf(it.norm());
      case ViewStep.PrepareHeads it ->
          Stream.concat(vectorsOf(it.queryNorm()), vectorsOf(it.keyNorm()));
      case ViewStep.Project it ->
          Stream.concat(
              vectorsOf(it.norm()),
              it.blend() == null
                  ? Stream.of(it.projection().bias())
                  : Stream.of(it.projection().bias(), it.blend().keep(), it.blend().gain()));
      case ViewStep.Lead it -> Stream.of(it.table(), it.first(), it.others());
      case ViewStep.Attend _, ViewStep.Spread _, ViewStep.Resize _ -> Stream.empty();
    };
  }

  private static Stream<@Nullable Tensor> vectorsOf(@Nullable Norm norm) {
    return norm == null ? Stream.empty() : Stream.of(norm.weight(), norm.bias());
  }
}
