package dev.adder.text;

import dev.adder.io.Metadata;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/** Ranks pairs by their place in a list of merges. */
final class MergeTable implements PairEncoding.Ranks {
  private final long[] keys;
  private final long[] values;
  private final int shift;

  /** Reads merges written as "left right" or as a list of the two. */
  MergeTable(Vocabulary vocabulary, Metadata holder, String key) {
    List<?> merges = holder.list(key);
    if (merges.size() > 2 * Vocabulary.MAX_SIZE) throw holder.wrong(key, "shorter");
    int bits = 33 - Integer.numberOfLeadingZeros(merges.size() + 1);
    shift = 64 - bits;
    keys = new long[1 << bits];
    values = new long[1 << bits];
    Arrays.fill(values, PairEncoding.NO_PAIR);
    for (int rank = 0; rank < merges.size(); rank++) {
      Object merge = merges.get(rank);
      int space = merge instanceof String both ? both.indexOf(' ', 1) : -1;
      if (space > 0)
        add(
            vocabulary,
            merge.toString().substring(0, space),
            merge.toString().substring(space + 1),
            rank);
      else if (merge instanceof List<?> pair && pair.size() == 2)
        add(vocabulary, String.valueOf(pair.get(0)), String.valueOf(pair.get(1)), rank);
      else throw holder.wrong(key, "a list of pairs");
    }
  }

  private void add(Vocabulary vocabulary, String left, String right, int rank) {
    int leftId = vocabulary.id(left);
    int rightId = vocabulary.id(right);
    int joined = vocabulary.ordinary(left + right);
    int slot = slot(leftId, rightId);
    if (leftId < 0 || rightId < 0 || joined < 0 || values[slot] != PairEncoding.NO_PAIR) return;
    keys[slot] = key(leftId, rightId);
    values[slot] = (long) rank << 32 | joined;
  }

  @Override
  public long of(String word, int start, int end, int left, int right) {
    return values[slot(left, right)];
  }

  @Override
  public float[] scores(int tokens) {
    float[] scores = new float[tokens];
    Arrays.fill(scores, -1e9f);
    for (long value : values) {
      if (value != PairEncoding.NO_PAIR && (int) value < tokens)
        scores[(int) value] = Math.max(scores[(int) value], -(int) (value >> 32));
    }
    return scores;
  }

  /** Returns the merges in order, each as "left right". */
  List<String> merges(Vocabulary vocabulary) {
    return IntStream.range(0, keys.length)
        .filter(slot -> values[slot] != PairEncoding.NO_PAIR)
        .boxed()
        .sorted(Comparator.comparingLong(slot -> values[slot]))
        .map(
            slot ->
                vocabulary.piece((int) (keys[slot] >> 32))
                    + " "
                    + vocabulary.piece((int) keys[slot]))
        .toList();
  }

  private int slot(int left, int right) {
    long key = key(left, right);
    int slot = (int) (key * 0x9e3779b97f4a7c15L >>> shift);
    while (values[slot] != PairEncoding.NO_PAIR && keys[slot] != key)
      slot = slot + 1 & keys.length - 1;
    return slot;
  }

  private static long key(int left, int right) {
    return (long) left << 32 | Integer.toUnsignedLong(right);
  }
}
