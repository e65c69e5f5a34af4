package dev.adder.text;

import dev.adder.Status;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;

/** Finds the tokens that are cut out of text whole, before anything else is done to it. */
final class AddedTokens {
  private static final int MAX_LENGTH = 256;
  private static final int MAX_CHARACTERS = 1 << 20;

  private final Vocabulary vocabulary;
  // A trie, as edges from (node, character) to node.
  private final Map<Long, Integer> edges = new HashMap<>();
  private final Map<Integer, Integer> tokenAt = new HashMap<>();
  private final BitSet firstCharacters = new BitSet();

  AddedTokens(Vocabulary vocabulary) {
    this.vocabulary = vocabulary;
    for (int id = 0; id < vocabulary.size(); id++) {
      String piece = vocabulary.piece(id);
      Vocabulary.Kind kind = vocabulary.kind(id);
      if (piece.isEmpty() || !(kind.isControl() || kind == Vocabulary.Kind.USER_DEFINED)) continue;
      if (piece.length() > MAX_LENGTH || edges.size() > MAX_CHARACTERS) {
        throw Status.CORRUPT_MODEL.error(
            "The tokenizer's added tokens pass the limit of %d characters each or %,d in all."
                + " Download the model again.",
            MAX_LENGTH, MAX_CHARACTERS);
      }
      int node = 0;
      for (int i = 0; i < piece.length(); i++) {
        int fresh = edges.size() + 1;
        node = edges.computeIfAbsent(edge(node, piece.charAt(i)), _ -> fresh);
      }
      tokenAt.put(node, id);
      firstCharacters.set(piece.charAt(0));
    }
  }

  /** Returns the longest token that starts at an index, or -1. */
  int match(Text text, int start) {
    String value = text.toString();
    if (!firstCharacters.get(value.charAt(start))) return -1;
    int found = -1;
    Integer node = 0;
    for (int i = start; i < value.length(); i++) {
      node = edges.get(edge(node, value.charAt(i)));
      if (node == null) break;
      Integer id = tokenAt.get(node);
      if (id != null && (!vocabulary.kind(id).isControl() || text.isTrusted(start, i + 1)))
        found = id;
    }
    return found;
  }

  private static long edge(int node, char character) {
    return (long) character * 0x100_0193 + ((long) node << 42);
  }
}
