package dev.adder.backend;

import dev.adder.Settings;
import dev.adder.program.Program;

/**
 * What a loaded program has room for.
 *
 * @param context the longest sequence
 * @param pages the pages of keys and values that all sequences share
 * @param rows the most rows in a batch
 * @param outputs the most rows in a batch that ask for logits, and the most sequences in one
 * @param states the recurrent states that all sequences share
 * @param windowParts how many pages may have their window part at once, or zero if all always do
 */
public record Capacity(int context, int pages, int rows, int outputs, int states, int windowParts) {
  private static final int TEXTS_TO_ENCODE = 256;
  private static final int ROWS_THROUGH_A_WINDOW = 2048;

  public Capacity(int context, int pages, int rows, int outputs) {
    this(context, pages, rows, outputs, 0);
  }

  public Capacity(int context, int pages, int rows, int outputs, int states) {
    this(context, pages, rows, outputs, states, 0);
  }

  /** Returns the most pages that some neighbouring rows of a sequence see through a window. */
  public static int pagesSeen(int window, int rows) {
    return Math.ceilDiv(window - 1, Batch.PAGE) + 2 + Math.ceilDiv(rows, Batch.PAGE);
  }

  /**
   * Returns the sequences that a batch should have room for, given a device's usual number of
   * answers.
   */
  public static int outputsFor(Program program, Settings settings, int usual) {
    return program.hasGrids()
        ? 1
        : Math.max(program.isCausal() ? usual : TEXTS_TO_ENCODE, settings.parallel().orElse(0));
  }

  /**
   * Returns the rows of a batch, given those that a device would like. Where attention looks ahead,
   * a whole sequence must fit.
   */
  public static int rowsFor(Program program, int outputs, int wanted) {
    return program.hasGrids()
        ? program.maxPositions()
        : Math.max(
            Math.max(outputs + program.block(), wanted),
            program.isCausal() ? 1 : program.maxPositions());
  }

  /**
   * Returns the most rows that are worth a batch on a GPU. Each needs its window part at once, and
   * only a mixture gains much from more.
   */
  public static int mostRows(Program program, int usual) {
    return program.slidingWindow() > 0 && program.mixtures().isEmpty()
        ? Math.min(usual, ROWS_THROUGH_A_WINDOW)
        : usual;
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
