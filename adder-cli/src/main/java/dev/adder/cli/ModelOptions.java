package dev.adder.cli;

import dev.adder.Settings;
import dev.adder.engine.Engine;
import dev.adder.format.Checkpoint;
import dev.adder.model.Config;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options of every command that loads a model. */
final class ModelOptions {
  static final String MODEL =
      "A .gguf, .safetensors or .viper file, a folder, or a hub name: owner/repo[:quant].";

  @Option(
      names = "--device",
      paramLabel = "NAME",
      description = "auto (the default), or a device that `adder devices` lists.")
  String device = "auto";

  @Option(
      names = {"-t", "--threads"},
      paramLabel = "N",
      description = "CPU threads. Default: one for each physical core.")
  @Nullable Integer threads;

  @Option(
      names = "--context",
      paramLabel = "TOKENS",
      description = "The longest sequence. Default: the model's, as far as memory allows.")
  @Nullable Integer context;

  @Option(
      names = "--max-memory",
      paramLabel = "MB",
      description = "The most memory for weights, context and buffers.")
  @Nullable Long maxMemory;

  @Option(
      names = "--reserve-memory",
      paramLabel = "MB",
      description =
          "Memory to leave free. Default: 4096, or an eighth of a machine under 16 GB; 1024 on a"
              + " GPU.")
  @Nullable Long reserve;

  @Option(
      names = "--timeout",
      paramLabel = "SECONDS",
      description = "How long one step may take. Default: 60.")
  @Nullable Double timeout;

  @Option(
      names = "--exact",
      description = "Give the same bits on every device, more slowly. Needs BF16 weights.")
  boolean exact;

  @Option(
      names = "--quality-lossy",
      description =
          "Allow rounding that lowers quality. Alone, it means Q4_G64 (in a .gguf, Q4_K_M), or what"
              + " fits --max-memory.")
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
      names = "--warn-celsius",
      paramLabel = "DEGREES",
      description = "Warn when the GPU is this hot. Default: 80.")
  int warnCelsius = Settings.defaults().warnCelsius();

  @Option(
      names = "--abort-celsius",
      paramLabel = "DEGREES",
      description = "Stop when the GPU is this hot. Default: 87.")
  int abortCelsius = Settings.defaults().abortCelsius();

  @Option(
      names = "--tokenizer",
      paramLabel = "SOURCE",
      description = "Take the tokenizer from this file, folder or hub name, as .viper files must.")
  @Nullable String tokenizer;

  Settings settings() {
    Settings settings =
        Settings.defaults()
            .withListener(new Reporter())
            .withDevice(device)
            .withQualityLossy(qualityLossy)
            .withExact(exact);
    if (threads != null) settings = settings.withThreads(threads);
    if (context != null) settings = settings.withContext(context);
    if (maxMemory != null) settings = settings.withMaxMemoryMb(maxMemory);
    if (reserve != null) settings = settings.withReserveMb(reserve);
    if (timeout != null) settings = settings.withTimeout(Duration.ofNanos((long) (timeout * 1e9)));
    if (kv != null) settings = settings.withKv(kv);
    settings = settings.withCelsiusLimits(warnCelsius, abortCelsius);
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

  /** Opens a model for a command that needs no text, and no longer a context than it names. */
  Engine engine(Checkpoint checkpoint, long neededContext) {
    Settings settings = settings();
    int fitting = (int) Math.min(neededContext, new Config(checkpoint).maxPositions());
    return new Engine(
        checkpoint, context == null ? settings.withContext(Math.max(1, fitting)) : settings);
  }

  static Checkpoint checkpoint(String model) {
    return Checkpoint.open(Reporter.hub().locate(model, false));
  }
}
