package dev.adder.backend;

/**
 * What a loaded program has room for.
 *
 * @param context the longest sequence
 * @param pages the pages of keys and values that all sequences share
 * @param rows the most rows in a batch
 * @param outputs the most rows in a batch that ask for logits, and the most sequences in one
 */
public record Capacity(int context, int pages, int rows, int outputs) {
  /** Returns the most entries in a batch's page tables, which may name a shared page many times. */
  public int tableEntries() {
    return outputs * Math.ceilDiv(context, Batch.PAGE);
  }
}
