package dev.adder.io;

import java.util.function.IntPredicate;

/** Binary search over a range of numbers. */
public final class Bisection {
  private Bisection() {}

  /**
   * Returns the first number from one to before another that passes a test, or else the end. All
   * later ones must pass too.
   */
  public static int first(int from, int end, IntPredicate test) {
    int low = from;
    for (int high = end; low < high; ) {
      int middle = (low + high) >>> 1;
      if (test.test(middle)) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
