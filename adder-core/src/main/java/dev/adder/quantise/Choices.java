package dev.adder.quantise;

import dev.adder.Status;
import dev.adder.io.Sizes;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Chooses each tensor's format for "auto". */
record Choices(SourceModel model, Container container, Budget budget, Trials trials) {
  // Codebooks are slow to search and to run, and repay that only with fewer bits than this.
  private static final double BITS_FOR_CODEBOOKS = 4.25;

  /** Returns the formats with the least measured error that fit; the stored ones, if those do. */
  Map<String, WeightFormat> best(Supplier<Calibration> calibration) {
    var options = new HashMap<String, List<WeightFormat>>();
    var smallest = new HashMap<String, WeightFormat>();
    long forWeights = budget.room() - budget.besideWeights(model);
    boolean codebooks = 8 * forWeights < BITS_FOR_CODEBOOKS * model.checkpoint().parameters();
    for (Tensor tensor : model.tensors()) {
      options.put(tensor.name(), options(tensor, codebooks));
      smallest.put(tensor.name(), options(tensor, codebooks).getFirst());
    }
    int context = budget.context(model.programIn(smallest));
    Predicate<Map<String, WeightFormat>> fits =
        formats -> budget.needed(model, formats, context) <= budget.room();
    if (!fits.test(smallest))
      throw Status.OUT_OF_MEMORY.error(
          "Even at its smallest the model needs %s with a context of %,d tokens, but it may take"
              + " %s. Raise --max-memory, lower --context, or use a smaller model.",
          Sizes.megabytes(budget.needed(model, smallest, context)),
          context,
          Sizes.megabytes(Math.max(0, budget.room())));
    if (options.values().stream().allMatch(formats -> formats.size() == 1)) return smallest;
    if (fits.test(Map.of())) return Map.of();
    trials
        .listener()
        .notice(
            String.format(
                Locale.ROOT,
                "Fitting the model into %s with a context of %,d tokens.",
                Sizes.megabytes(budget.room()),
                context));
    return Allocation.spend(
        model.tensors(),
        smallest,
        Sensitivity.measure(model, options, calibration.get(), trials),
        fits);
  }

  private List<WeightFormat> options(Tensor tensor, boolean codebooks) {
    // FP32 matrices among quantised ones would keep a GPU's prompts off the tensor cores.
    WeightFormat finest =
        tensor.rows() > 1 && tensor.format() == WeightFormat.F32
            ? WeightFormat.F16
            : tensor.format();
    Stream<WeightFormat> smaller =
        container.ladder().stream()
            .filter(format -> codebooks || !format.hasCodebook())
            .filter(
                format ->
                    tensor.rows() > 1
                        && tensor.columns() % format.blockWeights() == 0
                        && format.bytes(tensor.columns()) < finest.bytes(tensor.columns()));
    return Stream.concat(smaller, Stream.of(finest))
        .map(format -> container.stored(tensor, format))
        .distinct()
        .toList();
  }
}
