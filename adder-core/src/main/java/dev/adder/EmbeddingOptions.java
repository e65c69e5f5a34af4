package dev.adder;

/** How to turn texts into vectors. Immutable: each {@code with} method returns a changed copy. */
public final class EmbeddingOptions {
  private final boolean truncate;

  private EmbeddingOptions(boolean truncate) {
    this.truncate = truncate;
  }

  /** Returns the options that read each text whole. */
  public static EmbeddingOptions defaults() {
    return new EmbeddingOptions(false);
  }

  /**
   * Reads only as much of each text as one of the model's windows holds, as sentence-transformers
   * does.
   */
  public EmbeddingOptions withTruncate(boolean wanted) {
    return new EmbeddingOptions(wanted);
  }

  /** Returns what {@link #withTruncate} set. */
  public boolean truncate() {
    return truncate;
  }
}
