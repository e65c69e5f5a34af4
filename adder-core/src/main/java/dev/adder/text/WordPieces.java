package dev.adder.text;

import java.util.function.IntConsumer;

/** BERT's WordPiece: the longest known start of a word, again and again. */
final class WordPieces implements WordModel {
  private static final int LONGEST_WORD = 100;

  private final Vocabulary vocabulary;
  private final String firstPrefix;
  private final String laterPrefix;
  private final Trie pieces;

  WordPieces(Vocabulary vocabulary, String firstPrefix, String laterPrefix) {
    this.vocabulary = vocabulary;
    this.firstPrefix = firstPrefix;
    this.laterPrefix = laterPrefix;
    pieces = vocabulary.ordinaryPieces();
  }

  @Override
  public void encode(String word, IntConsumer out) {
    int[] found = new int[Math.min(word.length(), 2 * LONGEST_WORD)];
    int count = 0;
    boolean tooLong = word.codePointCount(0, word.length()) > LONGEST_WORD;
    for (int start = 0; start < word.length(); count++) {
      int end = start;
      int node = tooLong ? Trie.NONE : nodeAfter(start == 0 ? firstPrefix : laterPrefix);
      for (int at = start; at < word.length() && node != Trie.NONE; at++) {
        node = pieces.next(node, word.charAt(at));
        if (node == Trie.NONE || pieces.token(node) == Trie.NONE) continue;
        found[count] = pieces.token(node);
        end = at + 1;
      }
      if (end == start) {
        vocabulary.fallBack(word, out);
        return;
      }
      start = end;
    }
    for (int i = 0; i < count; i++) out.accept(found[i]);
  }

  private int nodeAfter(String prefix) {
    int node = 0;
    for (int i = 0; i < prefix.length() && node != Trie.NONE; i++)
      node = pieces.next(node, prefix.charAt(i));
    return node;
  }
}
