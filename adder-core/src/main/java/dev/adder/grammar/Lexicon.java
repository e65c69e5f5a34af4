package dev.adder.grammar;

import java.util.Arrays;
import java.util.Optional;
import java.util.function.IntConsumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Every token's bytes, and the tokens in the order of those, so that a rule can pass over many at
 * once.
 */
public final class Lexicon {
  // Past this many steps, so many tokens are allowed that testing the likeliest is quicker.
  private static final int MOST_STEPS = 3000;

  private final byte[][] spellings;
  private final int[] ids;
  private final byte[][] sorted;

  public Lexicon(int size, IntFunction<byte[]> spelling) {
    spellings = IntStream.range(0, size).mapToObj(spelling).toArray(byte[][]::new);
    ids =
        IntStream.range(0, size)
            .boxed()
            .sorted((a, b) -> Arrays.compareUnsigned(spellings[a], spellings[b]))
            .mapToInt(id -> id)
            .toArray();
    sorted = IntStream.of(ids).mapToObj(id -> spellings[id]).toArray(byte[][]::new);
  }

  boolean has(int token) {
    return token >= 0 && token < spellings.length;
  }

  byte[] bytes(int token) {
    return spellings[token];
  }

  /** Lists the tokens with any bytes that a rule allows, unless they are many. */
  Optional<IntStream> few(Rule rule) {
    IntStream.Builder found = IntStream.builder();
    return walk(rule, 0, ids.length, 0, found, MOST_STEPS) < 0
        ? Optional.empty()
        : Optional.of(found.build());
  }

  // Returns the steps that are left.
  private int walk(Rule rule, int first, int end, int depth, IntConsumer found, int steps) {
    int from = firstAtLeast(sorted, first, end, depth, 0);
    for (int i = first; i < from && depth > 0; i++) found.accept(ids[i]);
    int left = steps;
    while (from < end && --left >= 0) {
      int b = sorted[from][depth] & 0xff;
      int to = firstAtLeast(sorted, from, end, depth, b + 1);
      Rule next = rule.next(b);
      if (next != null) left = walk(next, from, to, depth + 1, found, left);
      from = to;
    }
    return left;
  }

  /**
   * Among sorted words that agree up to a place, finds the first whose byte there is at least
   * {@code b}.
   */
  static int firstAtLeast(byte[][] words, int first, int end, int place, int b) {
    int low = first;
    for (int high = end; low < high; ) {
      int middle = (low + high) >>> 1;
      if (words[middle].length <= place || (words[middle][place] & 0xff) < b) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
