package dev.adder.program;

/** What a program gives after its last step. */
public sealed interface Output {
  Buffer buffer();

  /** The last step's scores for the next token, only for the rows that ask. */
  record Logits(Buffer buffer) implements Output {}

  /** A buffer's values for every row, and what a job makes of those of its sequence. */
  record Rows(Buffer buffer, Pooling pooling) implements Output {}

  /** How a sequence's rows become one vector. */
  enum Pooling {
    NONE,
    MEAN,
    FIRST
  }
}
