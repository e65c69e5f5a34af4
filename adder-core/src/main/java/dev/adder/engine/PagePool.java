package dev.adder.engine;

import dev.adder.backend.Batch;
import java.util.BitSet;
import java.util.LinkedHashSet;

/**
 * Hands out pages of keys and values. When none is left, the sequence that has been idle longest
 * loses its last ones, and computes them again if it returns.
 */
final class PagePool {
  private final BitSet free = new BitSet();
  private final LinkedHashSet<Sequence> owners = new LinkedHashSet<>();

  PagePool(int pages) {
    free.set(0, pages);
  }

  /**
   * Gives a sequence pages for a number of positions, which the whole pool must be able to hold.
   */
  void reserve(Sequence sequence, int positions) {
    owners.addLast(sequence);
    while (sequence.pageCount() * Batch.PAGE < positions) {
      while (free.isEmpty()) {
        Sequence idle = owners.getFirst();
        if (idle.pageCount() == 0) owners.removeFirst();
        else free.set(idle.removePage());
      }
      // The lowest page is the likeliest to have memory behind it already.
      int page = free.nextSetBit(0);
      free.clear(page);
      sequence.addPage(page);
    }
  }

  void release(Sequence sequence) {
    owners.remove(sequence);
    while (sequence.pageCount() > 0) free.set(sequence.removePage());
  }
}
