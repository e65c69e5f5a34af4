package dev.adder.backend;

import static java.util.Objects.requireNonNull;

import dev.adder.program.Program;
import dev.adder.program.Step;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.ToLongFunction;

/**
 * Where each KV slot is in a page. A page is two blocks: its window part, for the layers with a
 * sliding window, and its global part for the other layers.
 *
 * @param places by slot, in the order in which a copy of a page has them
 * @param window the widest sliding window, or zero
 */
public record PageLayout(
    Map<Integer, Place> places, long globalBytes, long windowBytes, int window) {
  /** Some bytes of one of a page's blocks. */
  public record Place(boolean slides, long offset, long bytes) {}

  public static PageLayout of(Program program, ToLongFunction<Step.Attention> slotBytes) {
    List<Step.Attention> sliding = program.slidingSlots();
    var places = new TreeMap<Integer, Place>();
    long global = 0;
    long window = 0;
    for (Step.Attention step : program.slots()) {
      long bytes = slotBytes.applyAsLong(step);
      boolean slides = sliding.contains(step);
      places.put(step.slot(), new Place(slides, slides ? window : global, bytes));
      if (slides) window += bytes;
      else global += bytes;
    }
    return new PageLayout(places, global, window, program.slidingWindow());
  }

  /** Returns the first of a sequence's pages that the token at a position sees through a window. */
  public static int firstSeen(int window, int position) {
    return Math.max(0, position + 1 - window) / Batch.PAGE;
  }

  public long pageBytes() {
    return globalBytes + windowBytes;
  }

  public Place place(int slot) {
    return requireNonNull(places.get(slot));
  }

  /** Returns what a program takes with these pages, in batches of some rows. */
  public Footprint footprint(long fixedBytes, int rows) {
    return new Footprint(
        fixedBytes, pageBytes(), windowBytes, window == 0 ? 0 : Capacity.pagesSeen(window, rows));
  }

  /** Says whether a copy has a slot: one that is smaller than a page lacks its window part. */
  public boolean isIn(MemorySegment copy, Place place) {
    return !place.slides || copy.byteSize() >= pageBytes();
  }

  /** Gives each unbroken run of a page's blocks, and its share of a copy. */
  public void forEachRun(MemorySegment copy, BiConsumer<Place, MemorySegment> action) {
    var runs = new ArrayList<Place>();
    for (Place place : places.values()) {
      if (!isIn(copy, place)) continue;
      if (runs.isEmpty() || runs.getLast().slides != place.slides) runs.add(place);
      else {
        Place before = runs.removeLast();
        runs.add(new Place(before.slides, before.offset, before.bytes + place.bytes));
      }
    }
    long at = 0;
    for (Place run : runs) {
      action.accept(run, copy.asSlice(at, run.bytes));
      at += run.bytes;
    }
  }
}
