package dev.adder.backend.cpu;

import dev.adder.backend.PageLayout;
import dev.adder.backend.WindowParts;
import dev.adder.program.Program;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.function.LongUnaryOperator;
import java.util.stream.LongStream;

/** The memory behind pages of keys and values, which is taken when it is first used. */
final class Pages {
  private final PageLayout layout;
  private final LongUnaryOperator allocate;
  private final long[] globalParts;
  private final WindowParts windowParts;
  private long takenBytes;

  Pages(Program program, int count, LongUnaryOperator allocate) {
    this.allocate = allocate;
    layout = layoutOf(program);
    globalParts = new long[count];
    windowParts = new WindowParts(count, _ -> take(layout.windowBytes()));
  }

  static PageLayout layoutOf(Program program) {
    WeightFormat type = program.cacheType();
    return PageLayout.of(
        program, step -> step.heads().keys() * AttentionShape.headBytes(type, step.heads().size()));
  }

  PageLayout layout() {
    return layout;
  }

  /** Returns the address of one of a page's blocks. */
  long block(int page, boolean slides) {
    if (slides) return windowParts.of(page);
    if (globalParts[page] == 0) globalParts[page] = take(layout.globalBytes());
    return globalParts[page];
  }

  private long take(long bytes) {
    if (bytes == 0) return 0;
    long address = allocate.applyAsLong(bytes);
    takenBytes += bytes;
    return address;
  }

  WindowParts windowParts() {
    return windowParts;
  }

  void read(int page, MemorySegment into) {
    layout.forEachRun(into, (run, copy) -> copy.copyFrom(memory(page, run)));
  }

  void write(int page, MemorySegment from) {
    layout.forEachRun(from, (run, copy) -> memory(page, run).copyFrom(copy));
  }

  private MemorySegment memory(int page, PageLayout.Place run) {
    return Allocations.ALL.asSlice(block(page, run.slides()) + run.offset(), run.bytes());
  }

  /** Returns how many of the first pages have a global part. */
  int backed() {
    return (int) LongStream.of(globalParts).takeWhile(address -> address != 0).count();
  }

  long takenBytes() {
    return takenBytes;
  }
}
