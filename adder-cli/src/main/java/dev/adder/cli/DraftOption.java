package dev.adder.cli;

import dev.adder.Settings;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The option of the commands that generate text. */
final class DraftOption {
  @Option(
      names = "--draft",
      paramLabel = "ngram|loop|MODEL",
      description =
          "Guess tokens ahead, from the text so far, a looped model's first loop, or a smaller"
              + " model. Answers stay the same.")
  @Nullable String source;

  Settings applyTo(Settings settings) {
    return source == null ? settings : settings.withDraft(source);
  }
}
