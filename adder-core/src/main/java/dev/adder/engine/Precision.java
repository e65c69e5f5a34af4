package dev.adder.engine;

import dev.adder.Listener;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.program.Program;
import dev.adder.tensor.Rounding;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The lossy gate: decides whether weights are rounded at load, and says what the user gets. */
final class Precision {
  private final @Nullable WeightFormat target;
  private boolean rounded;

  Precision(Settings settings) {
    Optional<WeightFormat> named = settings.weights().map(Precision::target);
    if (named.isPresent() && !settings.qualityLossy()) {
      throw Status.INVALID_ARGUMENT.error(
          "Rounding weights to %s lowers quality. Add --quality-lossy to allow it.", named.get());
    }
    target = named.orElse(settings.qualityLossy() ? WeightFormat.Q4_G64 : null);
  }

  private static WeightFormat target(String name) {
    return Rounding.TARGETS.stream()
        .filter(format -> format.name().equalsIgnoreCase(name.strip()))
        .findAny()
        .orElseThrow(
            () ->
                Status.INVALID_ARGUMENT.error(
                    "Weights cannot be rounded to '%s'. Use one of %s.", name, Rounding.TARGETS));
  }

  Tensor apply(Tensor matrix) {
    Tensor result = target == null ? matrix : Rounding.apply(matrix, target);
    rounded |= result.format() != matrix.format();
    return result;
  }

  void announce(Program program, Listener listener) {
    List<WeightFormat> formats =
        program.matrices().stream()
            .map(Tensor::format)
            .filter(WeightFormat::isQuantised)
            .distinct()
            .toList();
    if (rounded)
      listener.notice(
          "Warning: weights are rounded to " + target + ", which lowers the quality of answers.");
    else if (!formats.isEmpty())
      listener.notice(
          "The model is already quantised "
              + formats.toString().replace('[', '(').replace(']', ')')
              + ", and runs as it is.");
    else if (target != null)
      listener.notice(
          "The model's rows do not divide into " + target + " groups, so it runs as it is.");
  }
}
