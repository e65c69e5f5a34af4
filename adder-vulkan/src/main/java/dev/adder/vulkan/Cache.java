package dev.adder.vulkan;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.MemoryBudget;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.WeightFormat;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * The pages of keys and values, as cache.slang lays them out. Each slot has a buffer of its own,
 * which keeps it within a kernel's range, and lets it move to a larger one with little to spare.
 */
final class Cache {
  private static final long FIRST_BYTES = 128 << 20;

  private final Gpu gpu;
  private final Pipelines pipelines;
  private final Submitter submitter;
  private final MemoryBudget budget;
  private final int mostPages;
  private final long[] shares;
  private final int firstSlot;
  private final Gpu.@Nullable Storage[] slots;

  Cache(
      Program program,
      int mostPages,
      MemoryBudget budget,
      Gpu gpu,
      Pipelines pipelines,
      Submitter submitter) {
    this.gpu = gpu;
    this.pipelines = pipelines;
    this.submitter = submitter;
    this.budget = budget;
    this.mostPages = mostPages;
    shares = shares(program).toArray();
    firstSlot = program.slots().stream().mapToInt(Step.Attention::slot).min().orElse(0);
    slots = new Gpu.Storage[shares.length];
  }

  /** Returns each slot's share of a page, in bytes. */
  static LongStream shares(Program program) {
    int bits = bits(program.cacheType());
    return program.slots().stream()
        .map(Step.Attention::heads)
        .mapToLong(
            heads ->
                2L
                    * Batch.PAGE
                    * heads.keys()
                    * (Buffer.padded(heads.size()) * bits / 8
                        + (bits > 8 ? 0 : 4 * Math.ceilDiv(heads.size(), 64))));
  }

  /** Returns the bits of a dimension, not counting scales. */
  static int bits(WeightFormat type) {
    return Packing.of(type).lowBits();
  }

  long pageBytes() {
    return LongStream.of(shares).sum();
  }

  Gpu.Storage of(Step.Attention step) {
    return slot(step.slot() - firstSlot);
  }

  private Gpu.Storage slot(int slot) {
    return requireNonNull(slots[slot]);
  }

  /** Returns how many pages have memory. The last slot grows last. */
  int backed() {
    return slots.length == 0 ? mostPages : pagesOf(slots.length - 1);
  }

  /** Gives memory to the pages up to one. Recordings must be made again afterwards. */
  void growTo(int page) {
    Objects.checkIndex(page, mostPages);
    long free = gpu.freeMemory();
    long moving = LongStream.of(shares).max().orElseThrow() * backed();
    long affordable = backed() + (free - budget.reserve() / 2 - moving) / pageBytes();
    if (affordable <= page) throw budget.cannotGrow(free);
    int pages =
        Math.clamp(
            Math.max(2L * Integer.highestOneBit(page), FIRST_BYTES / pageBytes()),
            page + 1,
            (int) Math.min(affordable, mostPages));
    for (int slot = 0; slot < slots.length; slot++) {
      if (pagesOf(slot) >= pages) continue;
      Gpu.Storage old = slots[slot];
      Gpu.Storage larger = gpu.allocate(pages * shares[slot]);
      if (old != null) {
        submitter.runOnce(
            List.of(new Command.Barrier("grow"), new Command.Copy(old, 0, larger, 0, old.bytes())));
        pipelines.free(old);
      }
      slots[slot] = larger;
    }
  }

  /** Copies a page to or from the start of a buffer. */
  void copy(int page, Gpu.Storage other, boolean out) {
    var commands = new ArrayList<Command>(List.of(new Command.Barrier("page")));
    long at = 0;
    for (int slot = 0; slot < slots.length; at += shares[slot++]) {
      long own = page * shares[slot];
      commands.add(
          out
              ? new Command.Copy(slot(slot), own, other, at, shares[slot])
              : new Command.Copy(other, at, slot(slot), own, shares[slot]));
    }
    submitter.runOnce(commands);
  }

  private int pagesOf(int slot) {
    return slots[slot] == null ? 0 : (int) (slot(slot).bytes() / shares[slot]);
  }
}
