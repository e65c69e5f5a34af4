package dev.adder;

/**
 * A document with its relevance to a query. Only Adder implements this interface, and later
 * releases add methods to it.
 */
public interface Ranked {
  /** Returns the document's place among those that were given, from zero. */
  int index();

  /** Returns the document's text. */
  String document();

  /** Returns the relevance, from 0 to 1: the sigmoid of the logit. */
  default double score() {
    return 1 / (1 + Math.exp(-logit()));
  }

  /** Returns the model's own score; of a long document, that of its best window. */
  double logit();

  /** Returns the number of tokens that were read, with the query's. */
  int tokens();
}
