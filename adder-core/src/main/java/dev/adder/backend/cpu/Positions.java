package dev.adder.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.HostMemory;
import dev.adder.backend.MemoryBudget;
import dev.adder.program.Heads;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.LongStream;

/** Where a batch's rows are in their sequences: each one's pages, turns and recurrent states. */
final class Positions {
  private static final long BYTES_BETWEEN_CHECKS = 64 << 20;

  private final Allocations memory;
  private final MemoryBudget budget;
  private final long pageBytes;
  private final long[] pages;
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
    pageBytes = slotOffset(program, Integer.MAX_VALUE);
    lastAcross =
        program.stepsOf(Step.CrossAttention.class).stream()
            .mapToInt(step -> step.from() + step.length() - 1)
            .max()
            .orElse(0);
    pages = new long[capacity.pages()];
    tableEntries = capacity.tableEntries();
    tables = memory.small(8L * tableEntries);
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

  /** Returns where a KV slot starts in a page; past the last slot, that is the page's size. */
  static long slotOffset(Program program, int slot) {
    WeightFormat type = program.cacheType();
    return program.slots().stream()
        .filter(step -> step.slot() < slot)
        .mapToLong(
            step -> step.heads().keys() * AttentionShape.headBytes(type, step.heads().size()))
        .sum();
  }

  void prepare(Batch batch) {
    int entries = 0;
    for (int row = 0; row < batch.rows(); ) {
      int end = batch.sequenceEnd(row);
      int count = Math.max(batch.position(end - 1), lastAcross) / Batch.PAGE + 1;
      Objects.checkFromIndexSize(entries, count, tableEntries);
      for (int i = 0; i < count; i++)
        Allocations.ALL.set(JAVA_LONG, tables + 8L * (entries + i), page(batch.pages(row)[i]));
      Arrays.fill(rowTables, row, end, tables + 8L * entries);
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

  /** Returns the addresses of the pages of a row's sequence. */
  long pageTable(int row) {
    return rowTables[row];
  }

  /** Returns the page that a row's own key and value go to. */
  long page(Batch batch, int row) {
    return pages[batch.pages(row)[batch.position(row) / Batch.PAGE]];
  }

  MemorySegment bytes(int page) {
    return Allocations.ALL.asSlice(page(page), pageBytes);
  }

  long pageBytes() {
    return pageBytes;
  }

  int backed() {
    return (int) LongStream.of(pages).takeWhile(address -> address != 0).count();
  }

  private long page(int id) {
    if (pages[id] == 0 && pageBytes > 0) pages[id] = grow(pageBytes);
    return pages[id];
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
