package dev.adder.cuda;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.MemoryBudget;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.stream.LongStream;

/** The pools of pages and of states, which grow as they are used, and each batch's page tables. */
final class Pages {
  private static final long SLAB_BYTES = 64 << 20;

  private final Gpu gpu;
  private final MemoryBudget budget;
  private final long pageBytes;
  private final long stateBytes;
  private final long[] states;
  private final int slabPages;
  private final int pagesAcross;
  private final long[] addresses;
  private final long[] uploaded;
  private final long tables;
  private final long[] rowTables;
  private long spareTable;

  Pages(Gpu gpu, MemoryBudget budget, Capacity capacity, Layout layout) {
    stateBytes = layout.program().stateBytes();
    pagesAcross = layout.program().pagesAcross(Batch.PAGE);
    states = new long[capacity.states()];
    this.gpu = gpu;
    this.budget = budget;
    pageBytes = layout.pageBytes();
    slabPages = (int) Math.max(1, SLAB_BYTES / Math.max(1, pageBytes));
    addresses = new long[capacity.pages()];
    uploaded = new long[capacity.tableEntries()];
    tables = gpu.allocate(8L * uploaded.length);
    rowTables = new long[capacity.rows()];
  }

  /** Gives the batch's pages memory, and the device its tables. In decoding they seldom change. */
  void prepare(Batch batch) {
    int entries = 0;
    boolean changed = false;
    for (int row = 0; row < batch.rows(); ) {
      int end = batch.sequenceEnd(row);
      Arrays.fill(rowTables, row, end, tables + 8L * entries);
      int count = Math.max(pagesAcross, batch.position(end - 1) / Batch.PAGE + 1);
      for (int i = 0; i < count; i++, entries++) {
        long address = address(batch.pages(row)[i]);
        changed |= uploaded[entries] != address;
        uploaded[entries] = address;
      }
      row = end;
    }
    // A refusal must come before the first launch.
    for (int row = 0; stateBytes > 0 && row < batch.rows(); row++) state(batch.stateAfter(row));
    if (changed) gpu.upload(tables, MemorySegment.ofArray(uploaded).asSlice(0, 8L * entries));
  }

  long table(int row) {
    return rowTables[row];
  }

  /** Returns a table that names only one page, which belongs to no sequence. */
  long spareTable() {
    if (spareTable == 0) {
      long[] entries = new long[Math.max(1, pagesAcross)];
      Arrays.fill(entries, gpu.allocate(pageBytes + Layout.ALIGNMENT));
      spareTable = gpu.allocate(8L * entries.length);
      gpu.upload(spareTable, MemorySegment.ofArray(entries));
    }
    return spareTable;
  }

  int backed() {
    return (int) LongStream.of(addresses).takeWhile(address -> address != 0).count();
  }

  /** Returns where a page is, giving it memory if it has none. */
  long address(int page) {
    if (addresses[page] == 0 && pageBytes > 0) {
      int first = page / slabPages * slabPages;
      int count = Math.min(slabPages, addresses.length - first);
      long slab = grow(count * pageBytes);
      for (int i = 0; i < count; i++) addresses[first + i] = slab + i * pageBytes;
    }
    return addresses[page];
  }

  /** Does the same for a recurrent state, or returns zero for none. */
  long state(int state) {
    if (stateBytes == 0 || state == Batch.NO_STATE) return 0;
    if (states[state] == 0) states[state] = grow(stateBytes);
    return states[state];
  }

  private long grow(long bytes) {
    long free = gpu.freeMemory();
    if (free - bytes < budget.reserve()) throw budget.cannotGrow(free);
    return gpu.allocate(bytes);
  }
}
