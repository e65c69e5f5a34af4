package dev.adder.text;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * The tokens that end an answer though a model's files may not say so. llama.cpp knows the same.
 */
final class EndTokens {
  // Converters often name only the end of a document, though chat models end a turn with these.
  private static final List<String> OF_TURNS =
      List.of(
          "<|im_end|>",
          "<|endoftext|>",
          "<|eot_id|>",
          "<|eom_id|>",
          "<|eot|>",
          "<|end_of_text|>",
          "<|end|>",
          "<end_of_turn>",
          "<end_of_utterance>",
          "<turn|>",
          "<|tool_response>",
          "<|return|>",
          "<|call|>",
          "<|calls|>",
          "<|flush|>",
          "<|ifm|im_end|>",
          "<\uff5cend\u2581of\u2581sentence\uff5c>");
  // These count only as added tokens, since some vocabularies have learned them as ordinary text.
  private static final List<String> IF_ADDED =
      List.of(
          "<eos>",
          "<EOT>",
          "_<EOT>",
          "\u2581<EOT>",
          "[EOT]",
          "[EOS]",
          "[e~[",
          "<|fim_pad|>",
          "<fim-pad>",
          "<fim_pad>",
          "<PAD>",
          "[PAD]",
          "<|fim_repo|>",
          "<|repo_name|>",
          "<fim-repo>",
          "<REPO>",
          "<reponame>",
          "<|file_sep|>",
          "<|plamo:file_separator|>");
  private static final int SENTENCE_PIECES_END = 2;

  private EndTokens() {}

  /**
   * Makes the ends of turns control tokens, whatever a file calls them, so that no user's text
   * yields one.
   */
  static void markAsControl(Vocabulary vocabulary) {
    for (String piece : OF_TURNS) {
      int id = vocabulary.id(piece);
      if (id >= 0 && !vocabulary.kind(id).isControl())
        vocabulary.put(id, piece, Vocabulary.Kind.CONTROL);
    }
  }

  static boolean isKnown(String piece) {
    return OF_TURNS.contains(piece) || IF_ADDED.contains(piece);
  }

  /** Returns the ids among some that are declared, and those that are known by name. */
  static Set<Integer> of(Vocabulary vocabulary, List<?> declared) {
    var ends = new HashSet<>(ids(declared));
    OF_TURNS.stream().map(vocabulary::id).forEach(ends::add);
    IF_ADDED.stream()
        .map(vocabulary::id)
        .filter(id -> vocabulary.kind(id) != Vocabulary.Kind.NORMAL)
        .forEach(ends::add);
    // To Gemma and Qwen this is a tag of HTML.
    int tag = vocabulary.id("</s>");
    if (tag == SENTENCE_PIECES_END || vocabulary.kind(tag).isControl()) ends.add(tag);
    // gpt-oss and Solar end their reasoning with this, and go on.
    if (vocabulary.id("<|return|>") >= 0 || vocabulary.id("<|flush|>") >= 0)
      ends.remove(vocabulary.id("<|end|>"));
    ends.remove(-1);
    return Set.copyOf(ends);
  }

  /** Returns those of some values that are tokens' numbers. */
  static Set<Integer> ids(List<?> values) {
    return values.stream()
        .filter(Number.class::isInstance)
        .map(id -> ((Number) id).intValue())
        .filter(id -> id >= 0)
        .collect(Collectors.toUnmodifiableSet());
  }
}
