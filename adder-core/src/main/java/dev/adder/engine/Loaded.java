package dev.adder.engine;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Choice;
import dev.adder.backend.Draw;
import dev.adder.backend.Footprint;
import dev.adder.backend.Runner;
import dev.adder.program.Program;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/** A program on its device, with what running it takes. One thread uses it at a time. */
record Loaded(
    Program program,
    Runner runner,
    Batch batch,
    PagePool pages,
    StatePool states,
    ChunkSizer chunks) {
  // A model that drafts goes back by as many tokens as it guessed.
  private static final int STATES_TRAILED = 16;
  private static final long USUALLY_KEPT_BYTES = 256 << 20;

  static Loaded of(Program program, Runner runner, Settings settings) {
    Capacity capacity = runner.capacity();
    return new Loaded(
        program,
        runner,
        new Batch(capacity),
        new PagePool(
            capacity.pages(),
            (int) (USUALLY_KEPT_BYTES / Batch.PAGE / Math.max(1, program.cacheBytesPerPosition())),
            new WindowPool(
                capacity.windowParts(), program.slidingWindow(), runner::dropWindowPart)),
        new StatePool(capacity.states()),
        new ChunkSizer(
            program.work() / runner.slowestRate(),
            settings.timeout().dividedBy(4),
            capacity.rows()));
  }

  Capacity capacity() {
    return runner.capacity();
  }

  /** Runs the batch, and returns the nanoseconds that it took. */
  long run() {
    long began = System.nanoTime();
    runner.run(batch);
    long nanos = System.nanoTime() - began;
    chunks.record(batch.rows(), nanos);
    return nanos;
  }

  /**
   * Makes do with the pages that have memory if a failure was for want of more, and says whether
   * that helps.
   */
  boolean shrinksFor(Throwable failure) {
    if (!(failure instanceof AdderException e && e.status() == Status.OUT_OF_MEMORY)) return false;
    int backed = runner.pageBytes() > runner.windowBytes() ? runner.backedPages() : pages.size();
    int parts = runner.backedWindowParts();
    boolean hasFewerParts = parts > 0 && parts < pages.windows().size();
    // Too few for a step to slide through, they must do for whole pages.
    if (hasFewerParts && parts < pagesSeen()) backed = Math.min(backed, parts);
    if (backed == 0) return false;
    boolean hasFewerPages = backed < pages.size();
    if (hasFewerPages) pages.shrink(backed);
    if (hasFewerParts) pages.windows().shrink(parts);
    return hasFewerPages || hasFewerParts;
  }

  /** Returns what keys and values take once all pages and window parts are in use. */
  long plannedCacheBytes() {
    return pages.size() * (runner.pageBytes() - runner.windowBytes())
        + pages.windows().size() * runner.windowBytes();
  }

  /**
   * Plans for less, unless that is too little for what has memory already or for a sequence of some
   * length. Window parts for other sequences go first.
   */
  boolean shrinksTo(long bytes, int positions) {
    long windowBytes = runner.windowBytes();
    int backedParts = runner.backedWindowParts();
    int fewestParts = Math.min(pages.windows().size(), Math.max(backedParts, pagesSeen()));
    long count =
        Math.min(
            pages.size(),
            new Footprint(0, runner.pageBytes(), windowBytes, fewestParts).pagesIn(bytes));
    if (count
        < Math.max(
            Math.max(runner.backedPages(), backedParts), Math.ceilDiv(positions, Batch.PAGE)))
      return false;
    pages.shrink((int) count);
    if (windowBytes > 0) {
      long left = bytes - count * (runner.pageBytes() - windowBytes);
      pages.windows().shrink((int) Math.min(pages.windows().size(), left / windowBytes));
    }
    return true;
  }

  private int pagesSeen() {
    return Capacity.pagesSeen(program.slidingWindow(), capacity().rows());
  }

  /** Brings a sequence to the first {@code count} tokens, and calls back after each chunk. */
  void extend(
      Sequence sequence,
      Adapter adapter,
      int[] tokens,
      int count,
      int firstOutput,
      @Nullable Choice choice,
      BooleanSupplier cancelled,
      IntConsumer output) {
    pages.rewind(sequence, tokens, firstOutput);
    for (settle(sequence); sequence.length() < count; settle(sequence)) {
      int start = sequence.length();
      int end =
          Math.min(
              count,
              Math.min(start + chunks.rows(), Math.max(start, firstOutput) + capacity().outputs()));
      if (!pages.reserve(sequence, end, Set.of())) throw noRoom();
      pages.windows().pin(sequence, end);
      batch.reset(cancelled);
      for (int at = start; at < end; at++) {
        batch.add(tokens[at], at, sequence.pages(), at >= firstOutput);
        batch.adapt(adapter.number());
        if (at == start) batch.startFrom(states.current(sequence));
      }
      batch.keep(states.take(sequence, end));
      if (choice != null && end == count) batch.choose(Draw.of(choice));
      run();
      sequence.extend(tokens, end);
      pages.windows().trim(sequence, 0);
      for (int i = 0; i < batch.outputs(); i++) output.accept(i);
    }
  }

  void settle(Sequence sequence) {
    pages.windows().unpin();
    pages.settle(sequence);
    states.unpin();
    states.settle(sequence, pages, STATES_TRAILED);
  }

  void release(Sequence sequence) {
    pages.release(sequence);
    states.release(sequence);
  }

  static AdderException noRoom() {
    return Status.OUT_OF_MEMORY.error(
        "The context cannot grow, because other programs have taken the memory. Close some, shorten"
            + " the prompt, or lower --reserve-memory.");
  }
}
