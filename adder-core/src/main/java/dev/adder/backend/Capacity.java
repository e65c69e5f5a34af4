package dev.adder.backend;

/**
 * What a loaded program has room for.
 *
 * @param context the longest sequence
 * @param pages the pages of keys and values that all sequences share
 * @param rows the most rows in a batch
 * @param outputs the most rows in a batch that ask for logits, and the most sequences in one
 * @param states the recurrent states that all sequences share
 */
public record Capacity(int context, int pages, int rows, int outputs, int states) {
  public Capacity(int context, int pages, int rows, int outputs) {
    this(context, pages, rows, outputs, 0);
  }

  public Capacity withOutputs(int most) {
    return new Capacity(context, pages, rows, most, states);
  }

  /** Returns the most sequences in a batch. Each reads one state and writes another. */
  public int sequences() {
    return states == 0 ? outputs : Math.min(outputs, states / 2);
  }

  /** Returns the most entries in a batch's page tables, which may name a shared page many times. */
  public int tableEntries() {
    return outputs * Math.ceilDiv(context, Batch.PAGE);
  }
}
