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
  private final boolean roundsCache;
  private final boolean exact;
  private boolean rounded;

  Precision(Settings settings) {
    Optional<WeightFormat> named = settings.weights().map(Precision::target);
    if (named.isPresent() && !settings.qualityLossy()) {
      throw Status.INVALID_ARGUMENT.error(
          "Rounding weights to %s lowers quality. Add --quality-lossy to allow it.", named.get());
    }
    if (settings.kv().isPresent() && !settings.qualityLossy()) {
      throw Status.INVALID_ARGUMENT.error(
          "Rounding keys and values to q8 lowers quality. Add --quality-lossy to allow it.");
    }
    if (settings.exact() && settings.qualityLossy())
      throw Status.INVALID_ARGUMENT.error(
          "--exact and --quality-lossy contradict each other. Leave one out.");
    exact = settings.exact();
    roundsCache = settings.kv().isPresent();
    target = named.orElse(settings.qualityLossy() && !roundsCache ? WeightFormat.Q4_G64 : null);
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
    if (exact && matrix.format() != WeightFormat.BF16) {
      throw Status.UNSUPPORTED.error(
          "--exact needs BF16 weights, but %s is %s. Use the BF16 checkpoint, or leave out"
              + " --exact.",
          matrix.name(), matrix.format());
    }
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
    if (roundsCache)
      listener.notice(
          "Warning: keys and values are rounded to q8, which lowers the quality of answers.");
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
