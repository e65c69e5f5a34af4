package dev.adder.quantise;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.format.FileLayout;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * What some rounding was measured to cost.
 *
 * @param rounding what was done, as in "Q4_G64"
 * @param onText false if the model had no tokenizer, and so was given arbitrary tokens
 */
public record Quality(String rounding, Loss loss, int tokens, boolean onText) {
  /** Returns the record that a converted model carries, unless it has none that can be read. */
  public static Optional<Quality> of(Checkpoint checkpoint) {
    return checkpoint.metadata().get(FileLayout.QUALITY) instanceof String json
        ? parse(json)
        : Optional.empty();
  }

  static Optional<Quality> parse(String json) {
    try {
      Metadata keys = Metadata.of("", Json.parse(json, "", Status.CORRUPT_MODEL));
      var quality =
          new Quality(
              keys.text("rounding"),
              Loss.in(keys),
              keys.integer("tokens", 1, 1 << 30),
              keys.flag("on_text", true));
      return Optional.of(quality).filter(read -> read.rounding.matches("[\\w ]{1,40}"));
    } catch (AdderException unreadable) {
      return Optional.empty();
    }
  }

  public Map<String, Object> asJson() {
    var all = new TreeMap<String, Object>(loss.figures());
    all.putAll(Map.of("rounding", rounding, "tokens", tokens, "on_text", onText));
    return all;
  }

  /** Returns the figures as a sentence. */
  public String sentence() {
    return String.format(
        Locale.ROOT,
        "Against the source, %s, on %d %s.",
        loss.phrase(),
        tokens,
        onText ? "tokens of built-in text" : "arbitrary tokens, as the model has no tokenizer");
  }

  /** Returns the warning that the lossy gate gives. */
  public String warning(String subject) {
    return "Warning: "
        + subject
        + " are rounded to "
        + rounding
        + ", which lowers the quality of "
        + (loss instanceof Loss.OfPredictions ? "answers. " : "results. ")
        + sentence();
  }
}
