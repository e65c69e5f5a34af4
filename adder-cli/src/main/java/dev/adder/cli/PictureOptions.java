package dev.adder.cli;

import dev.adder.Settings;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options of commands that show pictures to a model. */
final class PictureOptions {
  @Option(
      names = "--mmproj",
      paramLabel = "FILE",
      description = "A GGUF model's vision tower. Default: the mmproj file beside it.")
  @Nullable String mmproj;

  @Option(
      names = "--image-tokens",
      paramLabel = "TOKENS",
      description =
          "Scale pictures down to about so many tokens, which is faster. Default: as the model's"
              + " own processor does.")
  int tokens;

  Settings applyTo(Settings settings) {
    return (mmproj == null ? settings : settings.withMmproj(mmproj)).withImageTokens(tokens);
  }
}
