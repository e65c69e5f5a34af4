package dev.adder.text;

import dev.adder.Status;
import java.util.Arrays;

/** Pieces of text with their tokens, to be walked a character at a time. The root is node zero. */
final class Trie {
  static final int NONE = -1;
  private static final int MAX_NODES = 1 << 23;

  // Edges by open addressing. No edge leads to the root, so zero marks a free place.
  private long[] edges = new long[64];
  private int[] targets = new int[64];
  private int[] tokens = {NONE};
  private int nodes = 1;

  void put(String piece, int token) {
    int node = 0;
    for (int i = 0; i < piece.length(); i++) {
      int next = next(node, piece.charAt(i));
      node = next == NONE ? add(edge(node, piece.charAt(i))) : next;
    }
    tokens[node] = token;
  }

  /** Returns the node after a character, or {@link #NONE}. */
  int next(int node, char character) {
    int target = targets[placeOf(edge(node, character))];
    return target == 0 ? NONE : target;
  }

  /** Returns the token whose piece ends at a node, or {@link #NONE}. */
  int token(int node) {
    return tokens[node];
  }

  /** Counts the characters held. A prefix that pieces share counts once. */
  int characters() {
    return nodes - 1;
  }

  private int add(long edge) {
    if (nodes == MAX_NODES)
      throw Status.CORRUPT_MODEL.error(
          "The tokenizer's pieces pass the limit of %,d characters. Download the model again.",
          MAX_NODES);
    if (2 * nodes > edges.length) grow();
    if (nodes == tokens.length) tokens = Arrays.copyOf(tokens, 2 * nodes);
    tokens[nodes] = NONE;
    link(edge, nodes);
    return nodes++;
  }

  private void grow() {
    long[] oldEdges = edges;
    int[] oldTargets = targets;
    edges = new long[2 * oldEdges.length];
    targets = new int[edges.length];
    for (int i = 0; i < oldEdges.length; i++) {
      if (oldTargets[i] != 0) link(oldEdges[i], oldTargets[i]);
    }
  }

  private void link(long edge, int target) {
    int place = placeOf(edge);
    edges[place] = edge;
    targets[place] = target;
  }

  private int placeOf(long edge) {
    int place = (int) (edge * 0x9e3779b97f4a7c15L >>> Long.numberOfLeadingZeros(edges.length - 1));
    while (targets[place] != 0 && edges[place] != edge) place = place + 1 & edges.length - 1;
    return place;
  }

  private static long edge(int node, char character) {
    return (long) node << Character.SIZE | character;
  }
}
