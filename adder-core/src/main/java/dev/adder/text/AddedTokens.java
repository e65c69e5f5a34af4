package dev.adder.text;

import dev.adder.Status;
import java.util.BitSet;

/** Finds the tokens that are cut out of text whole, before anything else is done to it. */
final class AddedTokens {
  private static final int MAX_LENGTH = 256;
  private static final int MAX_CHARACTERS = 1 << 20;

  private final Vocabulary vocabulary;
  private final Trie pieces = new Trie();
  private final BitSet firstCharacters = new BitSet();

  AddedTokens(Vocabulary vocabulary) {
    this.vocabulary = vocabulary;
    for (int id = 0; id < vocabulary.size(); id++) {
      String piece = vocabulary.piece(id);
      Vocabulary.Kind kind = vocabulary.kind(id);
      if (piece.isEmpty() || !(kind.isControl() || kind == Vocabulary.Kind.USER_DEFINED)) continue;
      if (piece.length() > MAX_LENGTH || pieces.characters() > MAX_CHARACTERS)
        throw Status.CORRUPT_MODEL.error(
            "The tokenizer's added tokens pass the limit of %d characters each or %,d in all."
                + " Download the model again.",
            MAX_LENGTH, MAX_CHARACTERS);
      pieces.put(piece, id);
      firstCharacters.set(piece.charAt(0));
    }
  }

  /** Returns the longest token that starts at an index, or -1. */
  int match(Text text, int start) {
    String value = text.toString();
    if (!firstCharacters.get(value.charAt(start))) return -1;
    int found = -1;
    int node = 0;
    for (int i = start; i < value.length(); i++) {
      node = pieces.next(node, value.charAt(i));
      if (node == Trie.NONE) break;
      int id = pieces.token(node);
      if (id != Trie.NONE && (!vocabulary.kind(id).isControl() || text.isTrusted(start, i + 1)))
        found = id;
    }
    return found;
  }
}
