package dev.adder.engine;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.PageLayout;
import java.util.BitSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.function.IntConsumer;

/**
 * Decides which pages keep their window part: the keys and values of layers with a sliding window.
 * A sequence can go on only from where it has a window's worth of those. Parts are dropped some way
 * behind the window, and when none is free, the one used longest ago is lost. A runner that drops
 * nothing has a pool of none, where every page counts as having its part.
 */
final class WindowPool {
  // How far a prompt may go back and still be cached, as when its last message is changed.
  private static final int TRAIL = 1024;

  private int size;
  private final int window;
  private final IntConsumer dropper;
  private final LinkedHashSet<Integer> live = new LinkedHashSet<>();
  private final BitSet pinned = new BitSet();
  private final BitSet lasting = new BitSet();

  WindowPool(int size, int window, IntConsumer dropper) {
    this.size = size;
    this.window = window;
    this.dropper = dropper;
  }

  int size() {
    return size;
  }

  boolean has(int page) {
    return size == 0 || live.contains(page);
  }

  /** Returns the first of a sequence's pages that the token at a position sees. */
  int firstSeen(int position) {
    return PageLayout.firstSeen(window, position);
  }

  /** Returns how many of some jobs, from the first on, can share a step of some rows. */
  int roomFor(List<Job> jobs, int rows) {
    int left = size - Math.ceilDiv(rows, Batch.PAGE);
    int count = 0;
    for (Job job : jobs) {
      left -= Math.min(Math.ceilDiv(job.count, Batch.PAGE) + 1, Capacity.pagesSeen(window, 0));
      if (left >= 0) count++;
    }
    return Math.clamp(count, Math.min(1, jobs.size()), jobs.size());
  }

  /** Returns the greatest length, up to its own, that a sequence can go on from. */
  int latest(Sequence sequence) {
    int length = sequence.length();
    for (int i = Math.ceilDiv(length, Batch.PAGE) - 1; size > 0 && i >= firstSeen(length); i--) {
      if (!has(sequence.pages()[i])) length = i * Batch.PAGE;
    }
    return length;
  }

  /** Starts a step, which may take any part that it does not read or write. */
  void unpin() {
    pinned.clear();
  }

  /** Keeps the parts through the step that a settled sequence needs to get to some length. */
  void pin(Sequence sequence, int end) {
    for (int i = firstSeen(sequence.length()); size > 0 && i * Batch.PAGE < end; i++) {
      take(sequence.pages()[i]);
      pinned.set(sequence.pages()[i]);
    }
  }

  /** Gives a page a part that is about to be written, or notes that its own is in use. */
  void take(int page) {
    if (size == 0) return;
    if (live.size() == size && !live.contains(page))
      drop(live.stream().filter(other -> !pinned.get(other)).findFirst().orElseThrow());
    live.addLast(page);
  }

  /**
   * Spares the parts near a length from {@link #trim}, since other prompts may start from there.
   */
  void keep(Sequence sequence, int length) {
    for (int i = firstSeen(length - TRAIL); size > 0 && i * Batch.PAGE < length; i++) {
      if (has(sequence.pages()[i])) lasting.set(sequence.pages()[i]);
    }
  }

  /** Drops the parts that a sequence has left far behind, but for those near its prompt's end. */
  void trim(Sequence sequence, int promptLength) {
    int trail = sequence.length() < promptLength ? 0 : TRAIL;
    for (int i = 0; size > 0 && i < firstSeen(sequence.length() - trail); i++) {
      int page = sequence.pages()[i];
      boolean endsPrompt = i >= firstSeen(promptLength - TRAIL) && i * Batch.PAGE < promptLength;
      if (!endsPrompt && !lasting.get(page) && !pinned.get(page)) drop(page);
    }
  }

  /** Makes do with fewer parts, and loses those used longest ago. */
  void shrink(int parts) {
    size = parts;
    while (live.size() > size) drop(live.getFirst());
  }

  void drop(int page) {
    if (!live.remove(page)) return;
    lasting.clear(page);
    pinned.clear(page);
    dropper.accept(page);
  }
}
