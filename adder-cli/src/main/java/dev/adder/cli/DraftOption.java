package dev.adder.cli;

import dev.adder.Settings;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The option of the commands that generate text. */
final class DraftOption {
  @Option(
      names = "--draft",
      paramLabel = "ngram|mtp|loop|none|MODEL",
      description =
          "Guess tokens ahead: from the text so far, the model's own draft head, a looped model's"
              + " first loop, an EAGLE-3 head or a smaller model. Answers stay the same. On the"
              + " CPU, mtp is the default for a model that has the head.")
  @Nullable String source;

  Settings applyTo(Settings settings) {
    return source == null ? settings : settings.withDraft(source);
  }
}
