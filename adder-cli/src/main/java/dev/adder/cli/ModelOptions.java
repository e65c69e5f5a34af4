package dev.adder.cli;

import dev.adder.Settings;
import dev.adder.engine.ModelFinder;
import dev.adder.format.Checkpoint;
import dev.adder.model.Config;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options of every command that loads a language model. */
final class ModelOptions extends DeviceOptions {
  static final String MODEL =
      "A .gguf, .safetensors or .viper file, a folder, or a hub name: owner/repo[:quant].";

  @Option(
      names = "--context",
      paramLabel = "TOKENS",
      description = "The longest sequence. Default: the model's, as far as memory allows.")
  @Nullable Integer context;

  @Option(
      names = "--exact",
      description = "Give the same bits on every device, more slowly. Needs BF16 weights.")
  boolean exact;

  @Option(
      names = "--quality-lossy",
      description =
          "Allow rounding that lowers quality. Alone, it means Q4_G64 (in a .gguf, Q4_K_M), or what"
              + " fits --max-memory. For embedding models and rerankers it means Q8_0.")
  boolean qualityLossy;

  @Option(
      names = "--weights",
      paramLabel = "TYPE",
      description =
          "Round weights to Q4_G64, Q5_G64, Q6_G64, W8_G32 or a GGUF type; or auto, the best that"
              + " fits.")
  @Nullable String weights;

  @Option(names = "--kv", paramLabel = "TYPE", description = "Keep keys and values as q8 or q4.")
  @Nullable String kv;

  @Option(
      names = "--tokenizer",
      paramLabel = "SOURCE",
      description = "Take the tokenizer from this file, folder or hub name, as .viper files must.")
  @Nullable String tokenizer;

  @Override
  Settings settings() {
    Settings settings = super.settings().withQualityLossy(qualityLossy).withExact(exact);
    if (context != null) settings = settings.withContext(context);
    if (kv != null) settings = settings.withKv(kv);
    if (weights != null) settings = settings.withWeights(weights);
    return tokenizer == null ? settings : settings.withTokenizer(tokenizer);
  }

  /** Drops every option that rounds. */
  ModelOptions lossless() {
    qualityLossy = false;
    weights = null;
    kv = null;
    return this;
  }

  /** Returns the settings of a command that needs no longer a context than it names. */
  Settings settingsFor(Checkpoint checkpoint, long neededContext) {
    Settings settings = settings().withDraft(Settings.DRAFT_NONE);
    int fitting = (int) Math.min(neededContext, new Config(checkpoint).maxPositions());
    return settings.context().isEmpty() ? settings.withContext(Math.max(1, fitting)) : settings;
  }

  static Checkpoint checkpoint(String model) {
    return ModelFinder.open(model, new Reporter());
  }
}
