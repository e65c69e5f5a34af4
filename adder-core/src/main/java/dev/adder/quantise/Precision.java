package dev.adder.quantise;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.UserCache;
import dev.adder.model.Architecture;
import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import dev.adder.text.TextFiles;
import dev.adder.text.TextProfile;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The lossy gate at load: decides what is rounded, and tells the user what that costs. */
public final class Precision {
  private final Settings settings;
  private final Optional<Mix> named;
  private final boolean auto;

  /** Checks the settings. */
  public Precision(Settings settings) {
    this.settings = settings;
    auto = isAuto(settings);
    named = settings.weights().filter(_ -> !auto).map(Mix::named);
    settings
        .weights()
        .ifPresent(
            _ ->
                requireConsent(
                    settings, "weights", named.map(Mix::name).orElse("a size that fits")));
    settings.kv().ifPresent(type -> requireConsent(settings, "keys and values", type));
    if (settings.exact() && settings.qualityLossy())
      throw Status.INVALID_ARGUMENT.error(
          "--exact and --quality-lossy contradict each other. Leave one out.");
  }

  public static boolean isAuto(Settings settings) {
    return settings
        .weights()
        .filter(name -> name.strip().equalsIgnoreCase(Conversion.AUTO))
        .isPresent();
  }

  /** Returns the type that the settings round keys and values to, if any. */
  public static @Nullable WeightFormat cacheType(Settings settings) {
    return settings
        .kv()
        .map(name -> name.equals("q4") ? WeightFormat.Q4_0 : WeightFormat.Q8_0)
        .orElse(null);
  }

  static void requireConsent(Settings settings, String subject, String type) {
    if (!settings.qualityLossy())
      throw Status.INVALID_ARGUMENT.error(
          "Rounding %s to %s lowers quality. Add --quality-lossy to allow it.", subject, type);
  }

  /** Says whether a load may have to round weights, or measure, and so take long. */
  public boolean isLossy() {
    return settings.qualityLossy();
  }

  /** Writes a checkpoint's program as the settings run it. */
  public Program programOf(Checkpoint checkpoint) {
    Program program =
        Architecture.programOf(
            checkpoint,
            matrix -> {
              if (settings.exact() && matrix.format() != WeightFormat.BF16)
                throw Status.UNSUPPORTED.error(
                    "--exact needs BF16 weights, but %s is %s. Use the BF16 checkpoint, or leave"
                        + " out --exact.",
                    matrix.name(), matrix.format());
              return matrix;
            },
            settings.context().orElse(0),
            _ -> {});
    if (settings.exact() && !program.hasExactMode())
      throw Status.UNSUPPORTED.error(
          "Mixtures of experts, recurrent models, Gemma, MPNet and ModernBERT have no exact mode."
              + " Leave out --exact.");
    if (program.givesLogits()) return program.withRoundedCache(cacheType(settings));
    // Where a whole text is one batch, its length decides the memory for activations.
    return program.isCausal()
        ? program
        : program.withMaxPositions(
            Math.min(program.maxPositions(), settings.context().orElse(Integer.MAX_VALUE)));
  }

  /**
   * Returns the checkpoint to run: the source, a view of it, or a rounded copy that the caller
   * closes.
   *
   * @param budget gives the memory that the device has for it
   */
  public Checkpoint apply(
      Checkpoint source,
      Supplier<TextFiles> text,
      Supplier<Budget> budget,
      Consumer<String> notices) {
    var cache = new RoundedModels(UserCache.folder(System.getenv()), source);
    settings
        .kv()
        .ifPresent(
            type ->
                notices.accept(
                    !programOf(source).givesLogits()
                        ? "The model keeps no keys and values between texts, so they are not"
                            + " rounded."
                        : cacheWarning(type, source, text, cache)));
    boolean usual =
        settings.qualityLossy() && settings.kv().isEmpty() && settings.weights().isEmpty();
    if (usual || settings.weights().isPresent()) {
      var conversion = new Conversion(source, text.get(), new SafetensorsContainer(), settings);
      conversion.leaveOutDraftHead();
      Mix mix = named.orElseGet(conversion::usual);
      conversion.use(mix, true);
      Budget room = budget.get();
      boolean fitted = auto || usual && conversion.canFit() && !conversion.fits(room);
      // Free memory changes from one start to the next, and each size would be another copy.
      var steady =
          new Budget(
              room.backend(),
              settings.maxMemoryMb().orElse(-1) << 20 == room.room()
                  ? room.room()
                  : coarsened(room.room()),
              settings);
      String request =
          fitted
              ? List.of(steady.backend().name(), steady.room(), settings.context(), settings.kv())
                  .toString()
              : mix.name();
      Optional<RoundedModels.Rounded> rounded =
          cache
              .find(request)
              .or(
                  () -> {
                    if (fitted) conversion.fit(steady);
                    return conversion.changesAnything()
                        ? Optional.of(cache.make(request, conversion, settings.listener()))
                        : Optional.empty();
                  });
      if (rounded.isPresent()) {
        rounded.get().quality().ifPresent(quality -> notices.accept(quality.warning("weights")));
        return rounded.get().checkpoint();
      }
      if (formats(source).isEmpty())
        notices.accept(
            fitted
                ? "The model fits as it is, so no weight is rounded."
                : "Rounding to " + mix + " would not make the model smaller, so it runs as it is.");
    }
    if (!formats(source).isEmpty())
      notices.accept(
          "The model is already quantised ("
              + String.join(", ", formats(source))
              + "), and runs as it is."
              + Quality.of(source).map(quality -> " " + quality.sentence()).orElse(""));
    return source;
  }

  // Keeps the four leading bits.
  private static long coarsened(long bytes) {
    return bytes & -Math.max(1, Long.highestOneBit(bytes) >> 3);
  }

  private static List<String> formats(Checkpoint checkpoint) {
    return checkpoint.tensors().values().stream()
        .map(Tensor::format)
        .filter(WeightFormat::isQuantised)
        .distinct()
        .sorted()
        .map(WeightFormat::name)
        .toList();
  }

  private String cacheWarning(
      String type, Checkpoint source, Supplier<TextFiles> text, RoundedModels cache) {
    if (source.files().isEmpty())
      return "Warning: keys and values are rounded to "
          + type
          + ". What that costs cannot be measured on synthetic weights.";
    return cache
        .measurement(
            "kv " + type,
            () -> {
              Program program = programOf(source);
              TextFiles files = text.get();
              return new Trials(
                      settings, files.hasTokenizer() ? TextProfile.of(files).tokenizer() : null)
                  .measure(type, program.withRoundedCache(null), program);
            })
        .warning("keys and values");
  }
}
