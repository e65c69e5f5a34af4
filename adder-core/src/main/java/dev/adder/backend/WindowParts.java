package dev.adder.backend;

import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.function.IntToLongFunction;

/** Gives pages their window parts, which are dropped ones before any is new. */
public final class WindowParts {
  private static final long NONE = -1;

  private final long[] ofPages;
  private final IntToLongFunction maker;
  private final Deque<Long> dropped = new ArrayDeque<>();
  private int made;

  /** Takes what finds memory for the n-th part and says where, in the back end's own terms. */
  public WindowParts(int pages, IntToLongFunction maker) {
    this.maker = maker;
    ofPages = new long[pages];
    Arrays.fill(ofPages, NONE);
  }

  public long of(int page) {
    if (ofPages[page] == NONE) {
      if (dropped.isEmpty()) {
        dropped.push(maker.applyAsLong(made));
        made++;
      }
      ofPages[page] = dropped.pop();
    }
    return ofPages[page];
  }

  public void drop(int page) {
    if (ofPages[page] != NONE) dropped.push(ofPages[page]);
    ofPages[page] = NONE;
  }

  public int made() {
    return made;
  }
}
