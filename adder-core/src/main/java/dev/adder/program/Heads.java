package dev.adder.program;

/**
 * The shape of one attention. Neighbouring query heads share a key and value head.
 *
 * @param scale the factor on each score
 * @param window how many positions a query sees, its own among them
 * @param causal false if a query sees its whole sequence, which must then be in one batch
 */
public record Heads(int queries, int keys, int size, float scale, int window, boolean causal) {
  public static final int NO_WINDOW = Integer.MAX_VALUE;
  public static final int MAX_SIZE = 512;

  public Heads bothWays() {
    return new Heads(queries, keys, size, scale, NO_WINDOW, false);
  }

  /** Returns how many query heads share each key head. */
  public int group() {
    return queries / keys;
  }
}
