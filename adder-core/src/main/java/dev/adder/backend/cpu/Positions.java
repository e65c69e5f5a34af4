package dev.adder.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.HostMemory;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.PageLayout;
import dev.adder.program.Heads;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/** Where a batch's rows are in their sequences: each one's pages, turns and recurrent states. */
final class Positions {
  private static final long BYTES_BETWEEN_CHECKS = 64 << 20;

  private final Allocations memory;
  private final MemoryBudget budget;
  private final Pages pages;
  private final int window;
  private final long tables;
  private final int tableEntries;
  private final long[] rowTables;
  private final int[] sequenceEnds;
  private final List<Rotary> rotaries;
  private final long[] turns;
  private final float[] rowTurns = new float[Heads.MAX_LATENT_SIZE];
  private final long stateBytes;
  private final long[] states;
  private final long[] statesBefore;
  private final long[] statesAfter;
  private final int lastAcross;
  private long unchecked;

  Positions(Program program, Capacity capacity, MemoryBudget budget, Allocations memory) {
    this.memory = memory;
    this.budget = budget;
    window = program.slidingWindow();
    lastAcross =
        program.stepsOf(Step.CrossAttention.class).stream()
            .mapToInt(step -> step.from() + step.length() - 1)
            .max()
            .orElse(0);
    pages = new Pages(program, capacity.pages(), this::grow);
    tableEntries = capacity.tableEntries();
    tables = memory.small((window > 0 ? 16L : 8L) * tableEntries);
    rowTables = new long[capacity.rows()];
    sequenceEnds = new int[capacity.rows()];
    stateBytes = program.stateBytes();
    states = new long[capacity.states()];
    statesBefore = new long[capacity.rows()];
    statesAfter = new long[capacity.rows()];
    rotaries = program.rotaries();
    turns =
        rotaries.stream()
            .mapToLong(rotary -> memory.small(8L * rotary.pairs() * capacity.rows()))
            .toArray();
  }

  void prepare(Batch batch) {
    int entries = 0;
    for (int row = 0; row < batch.rows(); ) {
      int end = batch.sequenceEnd(row);
      int count = Math.max(batch.position(end - 1), lastAcross) / Batch.PAGE + 1;
      Objects.checkFromIndexSize(entries, count, tableEntries);
      Arrays.fill(rowTables, row, end, tables + 8L * entries);
      fillTable(batch, row, false, 0, count);
      if (window > 0)
        fillTable(batch, row, true, PageLayout.firstSeen(window, batch.position(row)), count);
      Arrays.fill(sequenceEnds, row, end, end);
      entries += count;
      row = end;
    }
    for (int row = 0; stateBytes > 0 && row < batch.rows(); row++) {
      statesBefore[row] = state(batch.stateBefore(row));
      statesAfter[row] = state(batch.stateAfter(row));
    }
    for (int i = 0; i < rotaries.size(); i++) {
      Rotary rotary = rotaries.get(i);
      for (int row = 0; row < batch.rows(); row++) {
        batch.turns(row, rotary, rowTurns);
        MemorySegment.copy(
            rowTurns,
            0,
            Allocations.ALL,
            JAVA_FLOAT,
            turns[i] + 8L * rotary.pairs() * row,
            2 * rotary.pairs());
      }
    }
  }

  private void fillTable(Batch batch, int row, boolean slides, int from, int to) {
    long table = pageTable(row, slides);
    for (int i = from; i < to; i++)
      Allocations.ALL.set(JAVA_LONG, table + 8L * i, pages.block(batch.pages(row)[i], slides));
  }

  /** Returns the addresses of the window parts or the other parts of a row's sequence's pages. */
  long pageTable(int row, boolean slides) {
    return rowTables[row] + (slides ? 8L * tableEntries : 0);
  }

  /** Returns the block that a row's own key and value go to. */
  long block(Batch batch, int row, boolean slides) {
    return Allocations.ALL.get(
        JAVA_LONG, pageTable(row, slides) + 8L * (batch.position(row) / Batch.PAGE));
  }

  Pages pages() {
    return pages;
  }

  private long state(int id) {
    if (id == Batch.NO_STATE) return 0;
    if (states[id] == 0) states[id] = grow(stateBytes);
    return states[id];
  }

  private long grow(long bytes) {
    unchecked += bytes;
    if (unchecked > BYTES_BETWEEN_CHECKS) {
      budget.checkGrowth(bytes, HostMemory.now().available());
      unchecked = 0;
    }
    return memory.large(bytes);
  }

  MemorySegment stateBytes(int id) {
    return Allocations.ALL.asSlice(state(id), stateBytes);
  }

  /** Returns a place in the state that a sequence's first row starts from, or zero for zeros. */
  long stateBefore(int row, long offset) {
    return statesBefore[row] == 0 ? 0 : statesBefore[row] + offset;
  }

  /** Returns the first row, from one on, whose state is kept. */
  int nextKept(int row) {
    int kept = row;
    while (statesAfter[kept] == 0) kept++;
    return kept;
  }

  long stateAfter(int row, long offset) {
    return statesAfter[row] + offset;
  }

  int sequenceEnd(int row) {
    return sequenceEnds[row];
  }

  /** Returns the turns of the batch's first row; the other rows' follow. */
  long turns(Rotary rotary) {
    return turns[rotaries.indexOf(rotary)];
  }
}
