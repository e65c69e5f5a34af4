package dev.adder.cli;

import dev.adder.Settings;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The option of the commands that run one model. */
final class AdapterOption {
  @Option(
      names = "--adapter",
      paramLabel = "LORA",
      description = "Apply a LoRA adapter: a PEFT folder or hub name, or a .gguf.")
  @Nullable String source;

  Settings applyTo(Settings settings) {
    return source == null ? settings : settings.withAdapter(source);
  }
}
