package dev.adder.vulkan;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.PageLayout;
import dev.adder.backend.WindowParts;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * The pages of keys and values, as cache.slang lays them out. Each slot has a buffer of its own,
 * which keeps it within a kernel's range, and lets it move to a larger one with little to spare. A
 * sliding slot's buffer holds window parts, which have numbers of their own.
 */
final class Cache {
  private static final long FIRST_BYTES = 128 << 20;

  private final Gpu gpu;
  private final Pipelines pipelines;
  private final Submitter submitter;
  private final MemoryBudget budget;
  private final Runnable beforeMoving;
  private final PageLayout layout;
  private final Capacity capacity;
  private final Map<Integer, Gpu.Storage> buffers = new HashMap<>();
  private final WindowParts windowParts;
  private int backedPages;
  private int backedWindowParts;

  /** Takes who must hear that buffers are about to move, since recordings name them. */
  Cache(
      Program program,
      Capacity capacity,
      MemoryBudget budget,
      Gpu gpu,
      Pipelines pipelines,
      Submitter submitter,
      Runnable beforeMoving) {
    this.gpu = gpu;
    this.pipelines = pipelines;
    this.submitter = submitter;
    this.budget = budget;
    this.capacity = capacity;
    this.beforeMoving = beforeMoving;
    layout = layoutOf(program);
    windowParts = new WindowParts(capacity.pages(), this::backWindowPart);
  }

  static PageLayout layoutOf(Program program) {
    int bits = bits(program.cacheType());
    return PageLayout.of(
        program,
        step ->
            2L
                * Batch.PAGE
                * step.heads().keys()
                * (Buffer.padded(step.heads().size()) * bits / 8
                    + (bits > 8 ? 0 : 4 * Math.ceilDiv(step.heads().size(), 64))));
  }

  /** Returns the largest share that a sliding slot, or another, has of a page. */
  static long largestShare(PageLayout layout, boolean slides) {
    return layout.places().values().stream()
        .filter(place -> place.slides() == slides)
        .mapToLong(PageLayout.Place::bytes)
        .max()
        .orElse(0);
  }

  /** Returns the bits of a dimension, not counting scales. */
  static int bits(WeightFormat type) {
    return Packing.of(type).lowBits();
  }

  PageLayout layout() {
    return layout;
  }

  Gpu.Storage of(Step.Attention step) {
    return requireNonNull(buffers.get(step.slot()));
  }

  int backedPages() {
    return backedPages;
  }

  int backedWindowParts() {
    return backedWindowParts;
  }

  /** Gives memory to the global parts of the pages up to one. */
  void back(int page) {
    Objects.checkIndex(page, capacity.pages());
    if (page >= backedPages && layout.globalBytes() > 0)
      backedPages = grow(false, page, 2L * Integer.highestOneBit(page), capacity.pages());
  }

  /** Returns where a page is in the buffers of the sliding slots, or of the others. */
  int index(int page, boolean slides) {
    return slides ? (int) windowParts.of(page) : page;
  }

  void dropWindowPart(int page) {
    windowParts.drop(page);
  }

  // A sequence soon has all the parts that it will need, so these do not double.
  private long backWindowPart(int part) {
    if (part >= backedWindowParts)
      backedWindowParts =
          grow(true, part, part + part / 8L, Math.max(part + 1, capacity.windowParts()));
    return part;
  }

  // Returns how many blocks the slots then have room for.
  private int grow(boolean slides, int last, long wanted, int most) {
    long bytes = slides ? layout.windowBytes() : layout.globalBytes();
    int backed = slides ? backedWindowParts : backedPages;
    long free = gpu.freeMemory();
    long moving = largestShare(layout, slides) * backed;
    long affordable = backed + (free - budget.reserve() / 2 - moving) / bytes;
    if (affordable <= last) throw budget.cannotGrow(free);
    int count =
        Math.clamp(
            Math.max(wanted, FIRST_BYTES / layout.pageBytes()),
            last + 1,
            (int) Math.min(affordable, most));
    beforeMoving.run();
    layout
        .places()
        .forEach(
            (slot, place) -> {
              if (place.slides() == slides) enlarge(slot, count * place.bytes());
            });
    return count;
  }

  private void enlarge(int slot, long bytes) {
    Gpu.Storage old = buffers.get(slot);
    if (old != null && old.bytes() >= bytes) return;
    Gpu.Storage larger = gpu.allocate(bytes);
    if (old != null) {
      submitter.runOnce(
          List.of(new Command.Barrier("grow"), new Command.Copy(old, 0, larger, 0, old.bytes())));
      pipelines.free(old);
    }
    buffers.put(slot, larger);
  }

  /** Copies what a host's copy has of a page, to or from the start of a buffer. */
  void copy(int page, MemorySegment copy, Gpu.Storage other, boolean out) {
    back(page);
    var commands = new ArrayList<Command>(List.of(new Command.Barrier("page")));
    long at = 0;
    for (var entry : layout.places().entrySet()) {
      PageLayout.Place place = entry.getValue();
      if (!layout.isIn(copy, place)) continue;
      long own = index(page, place.slides()) * place.bytes();
      Gpu.Storage slot = requireNonNull(buffers.get(entry.getKey()));
      commands.add(
          out
              ? new Command.Copy(slot, own, other, at, place.bytes())
              : new Command.Copy(other, at, slot, own, place.bytes()));
      at += place.bytes();
    }
    submitter.runOnce(commands);
  }
}
