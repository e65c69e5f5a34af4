package dev.adder.backend;

import dev.adder.program.Program;

/**
 * Rows that wait between the runs of a device's programs, at numbered places: a model's streams,
 * and a draft head's states. It lasts as long as the runner that made it.
 */
public interface RowStore {
  /** Stands for the place of a row that is not kept. */
  int NOWHERE = -1;

  /** Runs one program on the store's rows. */
  interface Port {
    /**
     * Runs a batch. Each input takes as much of a stored row as it has room for, and the outputs
     * are stored side by side.
     *
     * @param from for each row, the place that its inputs come from, if the program has any
     * @param to for each row, the place that its outputs go to, which may be one of those
     */
    void run(Batch batch, int[] from, int[] to);
  }

  /**
   * Connects a program on the same device.
   *
   * @param embeds whether its first input starts with the embedding of each row's token
   */
  Port connect(Program program, Runner runner, boolean embeds);
}
