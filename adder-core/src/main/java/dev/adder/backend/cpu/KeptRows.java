package dev.adder.backend.cpu;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.program.Readout;
import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * The rows of a batch that matter past the last step which mixes rows: those that ask for logits,
 * or are pooled.
 */
final class KeptRows {
  private final boolean wantsLogits;
  private final boolean first;
  private final boolean last;
  private final int step;
  private final List<Buffer> taps;
  private final BoundRows[] live;
  private final int[] rows;
  private int count;

  KeptRows(Program program, Capacity capacity, Workspace workspace) {
    wantsLogits = program.givesLogits();
    first = program.readout().filter(Readout::takesFirstRow).isPresent();
    last = program.readout().filter(Readout::takesLastRow).isPresent();
    step =
        wantsLogits ? program.lastStepOfAllRows() : first || last ? program.lastMixingStep() : -1;
    taps = program.taps();
    live =
        step < 0
            ? new BoundRows[0]
            : program.liveAfter(step).stream()
                .filter(buffer -> !spares(buffer))
                .map(buffer -> BoundRows.of(buffer, workspace))
                .toArray(BoundRows[]::new);
    rows = new int[capacity.rows()];
  }

  /** Says whether a buffer keeps all its rows. */
  boolean spares(Buffer buffer) {
    return taps.contains(buffer);
  }

  void choose(Batch batch) {
    count = 0;
    while (wantsLogits && count < batch.outputs()) rows[count] = batch.outputRow(count++);
    for (int row = 0; (first || last) && row < batch.rows(); row = batch.sequenceEnd(row))
      rows[count++] = first ? row : batch.sequenceEnd(row) - 1;
  }

  /** Returns how many of some rows are left after a step. */
  int countAfter(int done, int all) {
    return done == step ? count : all;
  }

  /** Returns how many of some rows are left at the end. */
  int count(int all) {
    return step < 0 ? all : count;
  }

  /** Returns the row of the batch that one of those at the end stands for. */
  int row(int index) {
    return step < 0 ? index : rows[index];
  }

  /** Makes them the first rows of each buffer that is still needed. */
  void gather() {
    for (BoundRows buffer : live) {
      for (int i = 0; i < count; i++)
        MemorySegment.copy(
            Allocations.ALL,
            buffer.at(rows[i], 0),
            Allocations.ALL,
            buffer.at(i, 0),
            buffer.rowBytes());
    }
  }
}
