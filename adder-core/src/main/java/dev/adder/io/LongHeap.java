package dev.adder.io;

import java.util.Arrays;

/** A priority queue of longs, least first, that boxes nothing. */
public final class LongHeap {
  private long[] items = new long[16];
  private int size;

  public LongHeap() {}

  public int size() {
    return size;
  }

  public boolean isEmpty() {
    return size == 0;
  }

  public void clear() {
    size = 0;
  }

  public long least() {
    return items[0];
  }

  public void add(long item) {
    if (size == items.length) items = Arrays.copyOf(items, 2 * size);
    int at = size++;
    for (; at > 0 && items[(at - 1) / 2] > item; at = (at - 1) / 2) items[at] = items[(at - 1) / 2];
    items[at] = item;
  }

  public long removeLeast() {
    long least = items[0];
    long moved = items[--size];
    int at = 0;
    for (int child = 1; child < size; child = 2 * at + 1) {
      if (child + 1 < size && items[child + 1] < items[child]) child++;
      if (items[child] >= moved) break;
      items[at] = items[child];
      at = child;
    }
    items[at] = moved;
    return least;
  }
}
