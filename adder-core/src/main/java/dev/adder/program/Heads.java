package dev.adder.program;

/**
 * The shape of one attention. Neighbouring query heads share a key and value head.
 *
 * @param scale the factor on each score
 * @param window how many positions a query sees on each side that it looks to, its own among them
 * @param causal false if a query also looks ahead, so that its whole sequence must be in one batch
 * @param block if a picture's rows look ahead to the end of their picture, the most that one has;
 *     otherwise zero
 */
public record Heads(
    int queries,
    int keys,
    int size,
    float scale,
    int window,
    boolean causal,
    int block,
    Scoring scoring) {
  public static final int NO_WINDOW = Integer.MAX_VALUE;
  public static final int MAX_SIZE = 512;

  /** The size of DeepSeek's latent keys, which only causal attention takes. */
  public static final int MAX_LATENT_SIZE = 576;

  public Heads(int queries, int keys, int size, float scale, int window, boolean causal) {
    this(queries, keys, size, scale, window, causal, 0, Scoring.PLAIN);
  }

  public Heads with(Scoring other) {
    return new Heads(queries, keys, size, scale, window, causal, block, other);
  }

  Heads withBlock(int rows) {
    return new Heads(queries, keys, size, scale, window, causal, rows, scoring);
  }

  /**
   * Returns heads that look both ways, and see up to half of this window's positions on each side.
   */
  public Heads bothWays() {
    return new Heads(
        queries, keys, size, scale, window == NO_WINDOW ? NO_WINDOW : window / 2 + 1, false);
  }

  /** Returns the first position that a query sees. */
  public int firstSeen(int position) {
    return Math.max(0, position + 1 - window);
  }

  /** Returns the position after the last that it sees, given {@code Batch.horizon}. */
  public int endSeen(int position, int horizon) {
    return position + Math.clamp(horizon - position, 1, window);
  }

  /** Returns how many query heads share each key head. */
  public int group() {
    return queries / keys;
  }
}
