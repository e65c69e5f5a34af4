package dev.adder.cuda;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.PageLayout;
import dev.adder.backend.WindowParts;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.stream.LongStream;

/** The pools of pages and of states, which grow as they are used, and each batch's page tables. */
final class Pages {
  private static final long SLAB_BYTES = 64 << 20;

  private final Gpu gpu;
  private final MemoryBudget budget;
  private final PageLayout layout;
  private final int partsOfPage;
  private final Blocks globalBlocks;
  private final Blocks windowBlocks;
  private final WindowParts windowParts;
  private final long stateBytes;
  private final long[] states;
  private final int pagesAcross;
  private final long[] uploaded;
  private final long tables;
  private final long[] rowTables;
  private long spareTable;
  // It outlasts a batch that was refused memory half-way.
  private boolean isStale;
  private int entered;

  Pages(Gpu gpu, MemoryBudget budget, Capacity capacity, Layout whole) {
    this.gpu = gpu;
    this.budget = budget;
    layout = whole.pages();
    partsOfPage = whole.partsOfPage();
    globalBlocks = new Blocks(layout.globalBytes(), capacity.pages(), capacity.pages());
    windowBlocks = new Blocks(layout.windowBytes(), capacity.pages(), capacity.windowParts());
    windowParts = new WindowParts(capacity.pages(), windowBlocks::address);
    stateBytes = whole.program().stateBytes();
    states = new long[capacity.states()];
    pagesAcross = whole.program().pagesAcross(Batch.PAGE);
    uploaded = new long[partsOfPage * capacity.tableEntries()];
    tables = gpu.allocate(8L * uploaded.length);
    rowTables = new long[capacity.rows()];
  }

  /** Gives the batch's pages memory, and the device its tables. In decoding they seldom change. */
  void prepare(Batch batch) {
    int entries = 0;

    for (int row = 0; row < batch.rows(); ) {
      int end = batch.sequenceEnd(row);
      Arrays.fill(rowTables, row, end, tables + 8L * entries);
      int[] pages = batch.pages(row);
      int firstSeen = PageLayout.firstSeen(layout.window(), batch.position(row));
      int count = Math.max(pagesAcross, batch.position(end - 1) / Batch.PAGE + 1);
      for (int i = 0; i < count; i++) {
        enter(entries++, globalBlocks.address(pages[i]));
        // Pages behind the window have lost their parts.
        if (partsOfPage > 1) enter(entries++, windowParts.of(pages[Math.max(i, firstSeen)]));
      }
      row = end;
    }
    // A refusal must come before the first launch.
    for (int row = 0; stateBytes > 0 && row < batch.rows(); row++) state(batch.stateAfter(row));
    if (!isStale) return;
    gpu.upload(tables, MemorySegment.ofArray(uploaded).asSlice(0, 8L * entered));
    isStale = false;
  }

  private void enter(int entry, long address) {
    isStale |= uploaded[entry] != address;
    uploaded[entry] = address;
    entered = Math.max(entered, entry + 1);
  }

  long table(int row) {
    return rowTables[row];
  }

  /** Returns a table that names only one page, which belongs to no sequence. */
  long spareTable() {
    if (spareTable == 0) {
      long[] entries = new long[partsOfPage * Math.max(1, pagesAcross)];
      Arrays.fill(entries, gpu.allocate(layout.pageBytes() + Layout.ALIGNMENT));
      spareTable = gpu.allocate(8L * entries.length);
      gpu.upload(spareTable, MemorySegment.ofArray(entries));
    }
    return spareTable;
  }

  int backed() {
    return globalBlocks.backed();
  }

  int backedWindowParts() {
    return windowBlocks.backed();
  }

  void dropWindowPart(int page) {
    windowParts.drop(page);
  }

  void read(int page, MemorySegment into) {
    layout.forEachRun(
        into, (run, copy) -> gpu.download(copy, block(page, run.slides()) + run.offset()));
  }

  void write(int page, MemorySegment from) {
    layout.forEachRun(
        from, (run, copy) -> gpu.upload(block(page, run.slides()) + run.offset(), copy));
  }

  /** Copies a page from another pool of the same layout. */
  void copy(Pages source, int from, int to) {
    if (layout.globalBytes() > 0)
      gpu.copy(block(to, false), source.block(from, false), layout.globalBytes());
    if (layout.windowBytes() > 0)
      gpu.copy(block(to, true), source.block(from, true), layout.windowBytes());
  }

  private long block(int page, boolean slides) {
    return slides ? windowParts.of(page) : globalBlocks.address(page);
  }

  /** Returns where a recurrent state is, giving it memory if it has none; or zero for none. */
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

  /** Numbered blocks of one size, which get their memory a slab at a time. */
  private final class Blocks {
    private final long bytes;
    private final int planned;
    private final long[] addresses;

    Blocks(long bytes, int most, int planned) {
      this.bytes = bytes;
      this.planned = planned;
      addresses = new long[most];
    }

    long address(int block) {
      if (addresses[block] == 0 && bytes > 0) {
        int inSlab = (int) Math.max(1, SLAB_BYTES / bytes);
        int first = block < planned ? block / inSlab * inSlab : block;
        int count = Math.clamp(planned - first, 1, inSlab);
        long slab = grow(count * bytes);
        for (int i = 0; i < count; i++) addresses[first + i] = slab + i * bytes;
      }
      return addresses[block];
    }

    int backed() {
      return (int) LongStream.of(addresses).takeWhile(address -> address != 0).count();
    }
  }
}
