package dev.adder.program;

/**
 * The shape of one causal attention. Neighbouring query heads share a key and value head.
 *
 * @param scale the factor on each score
 * @param window how many positions a query sees, its own among them
 */
public record Heads(int queries, int keys, int size, float scale, int window) {
  public static final int NO_WINDOW = Integer.MAX_VALUE;
  public static final int MAX_SIZE = 512;

  /** Returns how many query heads share each key head. */
  public int group() {
    return queries / keys;
  }
}
