package dev.adder.text;

import dev.adder.io.Metadata;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** A tokenizer's parts, as a reader of some file gathers them. */
final class Recipe {
  final Vocabulary vocabulary = new Vocabulary();
  final List<Stage> stages = new ArrayList<>();
  final List<Integer> prefix = new ArrayList<>();
  final List<Integer> suffix = new ArrayList<>();

  /** The tokens between the two texts of a pair. */
  final List<Integer> separator = new ArrayList<>();

  final Set<Integer> stripsLeft = new HashSet<>();
  final Set<Integer> stripsRight = new HashSet<>();

  /** The text of "bos_token" and its kin, which templates use. */
  final Map<String, String> namedTokens = new HashMap<>();

  LeadingSpace leadingSpace = LeadingSpace.NEVER;
  Spelling spelling = Spelling.MARKED_SPACES;

  /** Whether a chat gets the prefix too, where its template does not write it. */
  boolean opensChats;

  /** Whether a pair's second text, and the suffix after it, are of the second token type. */
  boolean typesPairs;

  /** Returns the first stage of a kind. */
  <T extends Stage> Optional<T> stage(Class<T> kind) {
    return stages.stream().filter(kind::isInstance).map(kind::cast).findFirst();
  }

  /** Adds a token as transformers describes it. */
  void addToken(int id, Metadata token) {
    vocabulary.put(
        id,
        token.text("content"),
        token.flag("special", false) ? Vocabulary.Kind.CONTROL : Vocabulary.Kind.USER_DEFINED);
    if (token.flag("lstrip", false)) stripsLeft.add(id);
    if (token.flag("rstrip", false)) stripsRight.add(id);
  }
}
