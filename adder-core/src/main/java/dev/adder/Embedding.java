package dev.adder;

/**
 * A text as a vector. Only Adder implements this interface, and later releases add methods to it.
 */
public interface Embedding {
  /** Returns the vector, whose length is one, so that a dot product is a cosine. */
  float[] vector();

  /** Returns the number of tokens that were read. */
  int tokens();

  /** Says whether the text was cut, which only {@link EmbeddingOptions#withTruncate} allows. */
  boolean truncated();
}
