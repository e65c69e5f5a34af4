package dev.adder.text;

import java.util.Arrays;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/**
 * SentencePiece's unigram model: of all ways to cut a word, the one whose scores have the highest
 * sum.
 */
final class Unigram implements WordModel {
  private static final int LONGEST_PIECE = 512;
  private static final double UNKNOWN_PENALTY = 10;

  private final Vocabulary vocabulary;
  private final double[] scores;
  private final Trie pieces;
  private final double unknownScore;

  /** Takes the log probabilities of the first tokens. Those that were added later have none. */
  Unigram(Vocabulary vocabulary, double[] scores) {
    this.vocabulary = vocabulary;
    this.scores = Arrays.copyOf(scores, vocabulary.size());
    pieces = vocabulary.ordinaryPieces();
    unknownScore =
        IntStream.range(0, vocabulary.size())
                .filter(id -> vocabulary.kind(id) == Vocabulary.Kind.NORMAL)
                .mapToDouble(id -> this.scores[id])
                .min()
                .orElse(0)
            - UNKNOWN_PENALTY;
  }

  double score(int token) {
    return token < scores.length ? scores[token] : 0;
  }

  @Override
  public void encode(String word, IntConsumer out) {
    var paths = new Paths(word.length());
    for (int start = 0, next; start < word.length(); start = next) {
      next = word.offsetByCodePoints(start, 1);
      boolean known = false;
      int node = 0;
      for (int end = start + 1; end <= Math.min(word.length(), start + LONGEST_PIECE); end++) {
        node = pieces.next(node, word.charAt(end - 1));
        if (node == Trie.NONE) break;
        int token = pieces.token(node);
        if (token == Trie.NONE) continue;
        paths.offer(start, end, token, scores[token]);
        known |= end == next;
      }
      if (!known) paths.offer(start, next, Trie.NONE, unknownScore);
    }
    int[] ends = paths.ends();
    for (int i = 0, start = 0; i < ends.length; i++) {
      int token = paths.tokens[ends[i]];
      // Unknown characters in a row are one token.
      if (token == Trie.NONE && i + 1 < ends.length && paths.tokens[ends[i + 1]] == Trie.NONE)
        continue;
      if (token == Trie.NONE) vocabulary.fallBack(word.substring(start, ends[i]), out);
      else out.accept(token);
      start = ends[i];
    }
  }

  /** For each place in a word, the last piece of the best path to it. */
  private static final class Paths {
    final int[] tokens;
    private final int[] lengths;
    private final double[] sums;

    Paths(int length) {
      tokens = new int[length + 1];
      lengths = new int[length + 1];
      sums = new double[length + 1];
    }

    void offer(int start, int end, int token, double score) {
      if (lengths[end] > 0 && sums[start] + score <= sums[end]) return;
      sums[end] = sums[start] + score;
      lengths[end] = end - start;
      tokens[end] = token;
    }

    /** Returns where each piece of the best whole path ends. */
    int[] ends() {
      int[] ends = new int[lengths.length];
      int first = ends.length;
      for (int end = lengths.length - 1; end > 0; end -= lengths[end]) ends[--first] = end;
      return Arrays.copyOfRange(ends, first, ends.length);
    }
  }
}
