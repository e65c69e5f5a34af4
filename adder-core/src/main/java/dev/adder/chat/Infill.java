package dev.adder.chat;

import dev.adder.Status;
import dev.adder.text.Text;
import dev.adder.text.Tokenizer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Makes the prompts with which models of code fill in the middle of a text. */
public final class Infill {
  /** A further file, or part of one, for the model to see. */
  public record Extra(String name, String text) {}

  // What goes before the prefix, before the suffix, and before the answer. Mistral's models take
  // the suffix first.
  private static final List<List<String>> MARKERS =
      List.of(
          List.of("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
          List.of("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
          List.of("<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"),
          List.of("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),
          List.of("▁<PRE>", "▁<SUF>", "▁<MID>"),
          List.of("[PREFIX]", "[SUFFIX]"));

  private Infill() {}

  public static Prompt prompt(TextModel model, String prefix, String suffix, List<Extra> extras) {
    Tokenizer tokenizer = model.profile().tokenizer();
    int[] markers =
        MARKERS.stream()
            .map(names -> names.stream().mapToInt(tokenizer::id).toArray())
            .filter(ids -> IntStream.of(ids).allMatch(id -> id >= 0))
            .findFirst()
            .orElseThrow(
                () ->
                    Status.UNSUPPORTED.error(
                        "The model has no tokens for filling in the middle. Leave out the suffix,"
                            + " or use a model of code, such as Qwen2.5-Coder."));
    model.checkPlausible(
        prefix.length()
            + suffix.length()
            + extras.stream().mapToInt(extra -> extra.text.length()).sum());
    Function<String, int[]> tokens = text -> tokenizer.encode(Text.foreign(text), false);
    int[] separator =
        Stream.of("<|file_sep|>", "<file_sep>", "<|file_separator|>")
            .mapToInt(tokenizer::id)
            .filter(id -> id >= 0)
            .limit(1)
            .toArray();
    var parts = new ArrayList<>(List.of(tokenizer.opening()));
    for (Extra extra : extras)
      parts.addAll(List.of(separator, tokens.apply(extra.name + "\n" + extra.text + "\n")));
    if (!extras.isEmpty()) parts.add(separator);
    int[] before = Passage.joined(new int[] {markers[0]}, tokens.apply(prefix));
    int[] after = Passage.joined(new int[] {markers[1]}, tokens.apply(suffix));
    parts.addAll(
        markers.length == 2
            ? List.of(after, before)
            : List.of(before, after, new int[] {markers[2]}));
    return Prompt.plain(Passage.joined(parts.toArray(int[][]::new)), null);
  }
}
