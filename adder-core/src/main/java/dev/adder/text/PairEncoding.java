package dev.adder.text;

import dev.adder.io.LongHeap;
import java.util.Arrays;
import java.util.BitSet;
import java.util.function.IntConsumer;

/** Byte-pair encoding: joins the best-ranked neighbours, leftmost first, in n log n time. */
final class PairEncoding implements WordModel {
  static final long NO_PAIR = -1;
  private static final int NEIGHBOUR_BITS = 22;
  private static final int LONG_WORD = 64;

  /** Says whether two neighbouring symbols, together {@code word[start, end)}, may be joined. */
  interface Ranks {
    /** Returns the rank in the high half, lowest first, and the token in the low; or NO_PAIR. */
    long of(String word, int start, int end, int left, int right);

    /** Returns a score for each token, higher for those that are joined sooner. */
    float[] scores(int tokens);
  }

  private record ScoreTable(Vocabulary vocabulary, float[] table) implements Ranks {
    @Override
    public long of(String word, int start, int end, int left, int right) {
      int id = vocabulary.ordinary(word.substring(start, end));
      if (id < 0 || id >= table.length) return NO_PAIR;
      int bits = Float.floatToIntBits(0 - table[id]);
      return (long) (bits ^ bits >> 31 & Integer.MAX_VALUE) << 32 | id;
    }

    @Override
    public float[] scores(int tokens) {
      return Arrays.copyOf(table, tokens);
    }
  }

  private final Vocabulary vocabulary;
  private final Ranks ranks;
  private final boolean wholeWordsFirst;
  private final BitSet neighbours = new BitSet(1 << NEIGHBOUR_BITS);

  PairEncoding(Vocabulary vocabulary, Ranks ranks, boolean wholeWordsFirst) {
    this.vocabulary = vocabulary;
    this.ranks = ranks;
    this.wholeWordsFirst = wholeWordsFirst;
    for (int id = 0; id < vocabulary.size(); id++) {
      String piece = vocabulary.piece(id);
      for (int i = 1; i < piece.length(); i++) neighbours.set(neighbourBit(piece, i));
    }
  }

  /** Ranks a pair by the score of the piece that it spells, as SentencePiece does. */
  static PairEncoding byScore(Vocabulary vocabulary, float[] scores) {
    return new PairEncoding(vocabulary, new ScoreTable(vocabulary, scores), false);
  }

  Ranks ranks() {
    return ranks;
  }

  boolean takesWholeWordsFirst() {
    return wholeWordsFirst;
  }

  @Override
  public void encode(String word, IntConsumer out) {
    int whole = wholeWordsFirst ? vocabulary.ordinary(word) : -1;
    if (whole >= 0) {
      out.accept(whole);
      return;
    }
    // No token spans two characters that are neighbours in no piece, so long text can be cut there.
    int start = 0;
    for (int i = 1; word.length() > LONG_WORD && i < word.length(); i++) {
      if (!neighbours.get(neighbourBit(word, i)) && !Character.isLowSurrogate(word.charAt(i))) {
        new Symbols(word.substring(start, i)).encode(out);
        start = i;
      }
    }
    new Symbols(word.substring(start)).encode(out);
  }

  private static int neighbourBit(String text, int second) {
    return (text.charAt(second - 1) << 16 | text.charAt(second)) * 0x9e3779b1
        >>> 32 - NEIGHBOUR_BITS;
  }

  /** A word as a linked list of symbols, each known by the index of its first character. */
  private final class Symbols {
    private final String word;
    private final int[] next;
    private final int[] previous;
    private final int[] ids;
    private final long[] pairs;
    private final LongHeap queue = new LongHeap();

    Symbols(String word) {
      this.word = word;
      next = new int[word.length()];
      previous = new int[word.length() + 1];
      ids = new int[word.length()];
      pairs = new long[word.length()];
    }

    void encode(IntConsumer out) {
      for (int i = 0; i < word.length(); i = next[i]) {
        link(i, i + Character.charCount(word.codePointAt(i)));
        ids[i] = vocabulary.ordinary(word.substring(i, next[i]));
      }
      for (int i = 0; i < word.length(); i = next[i]) consider(i);
      while (!queue.isEmpty()) {
        long best = queue.removeLeast();
        int left = (int) best;
        if (pairs[left] != NO_PAIR && pairs[left] >> 32 == best >> 32) join(left);
      }
      for (int i = 0; i < word.length(); i = next[i]) {
        if (ids[i] >= 0) out.accept(ids[i]);
        else vocabulary.fallBack(word.substring(i, next[i]), out);
      }
    }

    private void join(int left) {
      ids[left] = (int) pairs[left];
      pairs[next[left]] = NO_PAIR;
      link(left, next[next[left]]);
      consider(left);
      if (left > 0) consider(previous[left]);
    }

    private void link(int left, int right) {
      next[left] = right;
      previous[right] = left;
    }

    private void consider(int left) {
      int right = next[left];
      pairs[left] =
          right == word.length()
              ? NO_PAIR
              : ranks.of(word, left, next[right], ids[left], ids[right]);
      if (pairs[left] != NO_PAIR) queue.add(pairs[left] & 0xffffffff00000000L | left);
    }
  }
}
