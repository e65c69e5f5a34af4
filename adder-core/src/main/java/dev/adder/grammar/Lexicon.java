package dev.adder.grammar;

import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.IntConsumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Every token's bytes, and a trie of them, so that a rule can pass over many at once. */
public final class Lexicon {
  // Past this many steps, so many tokens are allowed that testing the likeliest is quicker.
  private static final int MOST_STEPS = 3000;

  private static final int SAMPLES = 32;
  private static final int SAMPLES_THAT_MEAN_MANY = 4;

  private final byte[][] spellings;
  private final int[] ids;
  // The trie's nodes, each before its children: its byte, the node after those children, and the
  // first of the ids that end in it.
  private final byte[] labels;
  private final int[] ends;
  private final int[] firstIds;

  public Lexicon(int size, IntFunction<byte[]> spelling) {
    spellings = IntStream.range(0, size).mapToObj(spelling).toArray(byte[][]::new);
    ids =
        IntStream.range(0, size)
            .boxed()
            .sorted((a, b) -> Arrays.compareUnsigned(spellings[a], spellings[b]))
            .mapToInt(id -> id)
            .toArray();
    int nodes =
        1 + IntStream.range(0, size).map(i -> spellings[ids[i]].length - sharedWithLast(i)).sum();
    labels = new byte[nodes];
    ends = new int[nodes];
    firstIds = new int[nodes + 1];
    firstIds[nodes] = size;
    var path = new ArrayDeque<>(List.of(0));
    for (int i = 0, node = 1; i < size; i++) {
      for (int shared = sharedWithLast(i); path.size() > shared + 1; ) ends[path.pop()] = node;
      for (byte[] word = spellings[ids[i]]; path.size() <= word.length; path.push(node++)) {
        labels[node] = word[path.size() - 1];
        firstIds[node] = i;
      }
    }
    path.forEach(node -> ends[node] = nodes);
  }

  private int sharedWithLast(int place) {
    int differs =
        place == 0 ? 0 : Arrays.mismatch(spellings[ids[place - 1]], spellings[ids[place]]);
    return differs < 0 ? spellings[ids[place]].length : differs;
  }

  boolean has(int token) {
    return token >= 0 && token < spellings.length;
  }

  byte[] bytes(int token) {
    return spellings[token];
  }

  /** Lists the tokens with any bytes that a rule allows, unless they are many. */
  Optional<IntStream> few(Rule rule) {
    if (ids.length > MOST_STEPS && allowsManySamples(rule)) return Optional.empty();
    IntStream.Builder found = IntStream.builder();
    return walk(rule, 0, found, MOST_STEPS) < 0 ? Optional.empty() : Optional.of(found.build());
  }

  private boolean allowsManySamples(Rule rule) {
    int allowed = 0;
    for (int i = 1; i <= SAMPLES && allowed < SAMPLES_THAT_MEAN_MANY; i++) {
      byte[] sample = spellings[i * (ids.length / (SAMPLES + 1))];
      if (sample.length > 0 && rule.after(sample) != null) allowed++;
    }
    return allowed == SAMPLES_THAT_MEAN_MANY;
  }

  // Returns the steps that are left.
  private int walk(Rule rule, int parent, IntConsumer found, int steps) {
    int left = steps;
    for (int node = parent + 1; node < ends[parent] && --left >= 0; node = ends[node]) {
      Rule next = rule.next(labels[node] & 0xff);
      if (next == null) continue;
      for (int i = firstIds[node]; i < firstIds[node + 1]; i++) found.accept(ids[i]);
      left = walk(next, node, found, left);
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
