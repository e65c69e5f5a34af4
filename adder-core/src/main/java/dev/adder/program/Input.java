package dev.adder.program;

/** What a program is given for each row of a batch. */
public sealed interface Input {
  /** A token, below some number, and its position. */
  record Tokens(int vocabulary) implements Input {}

  /** Values from elsewhere, which are in a buffer before the first step. */
  record Rows(Buffer buffer) implements Input {}
}
