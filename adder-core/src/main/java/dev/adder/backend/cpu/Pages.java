package dev.adder.backend.cpu;

import static java.util.Objects.requireNonNull;

import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.LongUnaryOperator;
import java.util.stream.LongStream;

/**
 * The memory behind pages of keys and values, which is taken when it is first used. A page is two
 * blocks: its window part, for the layers with a sliding window, and one for the other layers.
 */
final class Pages {
  /** Where a KV slot is within one of a page's blocks. */
  record Place(boolean slides, long offset, long bytes) {}

  /** The places of a program's slots, in the order in which a copy of a page has them. */
  record Layout(Map<Integer, Place> places, long globalBytes, long windowBytes) {
    static Layout of(Program program) {
      List<Step.Attention> sliding = program.slidingSlots();
      WeightFormat type = program.cacheType();
      var places = new TreeMap<Integer, Place>();
      long global = 0;
      long window = 0;
      for (Step.Attention step : program.slots()) {
        long bytes = step.heads().keys() * AttentionShape.headBytes(type, step.heads().size());
        boolean slides = sliding.contains(step);
        places.put(step.slot(), new Place(slides, slides ? window : global, bytes));
        if (slides) window += bytes;
        else global += bytes;
      }
      return new Layout(places, global, window);
    }

    long pageBytes() {
      return globalBytes + windowBytes;
    }
  }

  private final Layout layout;
  private final LongUnaryOperator allocate;
  private final long[] globalParts;
  private final long[] windowParts;
  private final Deque<Long> dropped = new ArrayDeque<>();
  private long takenBytes;

  Pages(Program program, int count, LongUnaryOperator allocate) {
    this.allocate = allocate;
    layout = Layout.of(program);
    globalParts = new long[count];
    windowParts = new long[count];
  }

  Layout layout() {
    return layout;
  }

  Place place(int slot) {
    return requireNonNull(layout.places.get(slot));
  }

  /** Returns the address of one of a page's blocks. */
  long block(int page, boolean slides) {
    long[] blocks = slides ? windowParts : globalParts;
    if (blocks[page] == 0)
      blocks[page] =
          slides && !dropped.isEmpty()
              ? dropped.pop()
              : take(slides ? layout.windowBytes : layout.globalBytes);
    return blocks[page];
  }

  private long take(long bytes) {
    if (bytes == 0) return 0;
    long address = allocate.applyAsLong(bytes);
    takenBytes += bytes;
    return address;
  }

  void dropWindowPart(int page) {
    if (windowParts[page] != 0) dropped.push(windowParts[page]);
    windowParts[page] = 0;
  }

  void read(int page, MemorySegment into) {
    pair(page, into, (own, copy) -> copy.copyFrom(own));
  }

  void write(int page, MemorySegment from) {
    pair(page, from, MemorySegment::copyFrom);
  }

  private void pair(int page, MemorySegment copy, BiConsumer<MemorySegment, MemorySegment> action) {
    long at = 0;
    for (Place place : layout.places.values()) {
      if (place.slides && copy.byteSize() < layout.pageBytes()) continue;
      action.accept(
          Allocations.ALL.asSlice(block(page, place.slides) + place.offset, place.bytes),
          copy.asSlice(at, place.bytes));
      at += place.bytes;
    }
  }

  /** Returns how many of the first pages have memory. */
  int backed() {
    long[] blocks = layout.globalBytes > 0 ? globalParts : windowParts;
    return (int) LongStream.of(blocks).takeWhile(address -> address != 0).count();
  }

  long takenBytes() {
    return takenBytes;
  }
}
