package dev.adder.program;

/** What a program gives after its last step. */
public sealed interface Output {
  Buffer buffer();

  /** The last step's scores for the next token, only for the rows that ask. */
  record Logits(Buffer buffer) implements Output {}

  /** A buffer's values for every row; but beside logits, only for the rows that ask for those. */
  record Rows(Buffer buffer) implements Output {}

  /** A buffer's values for every row, beside logits. The last step must not read it. */
  record Tap(Buffer buffer) implements Output {}

  /**
   * Rows that a job reads one vector or score from. A back end may leave out those that it does not
   * pool.
   */
  record Pooled(Buffer buffer, Readout readout) implements Output {}
}
