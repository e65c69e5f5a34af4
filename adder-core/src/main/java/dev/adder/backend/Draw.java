package dev.adder.backend;

import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * All that decides a row's token, for a back end that can choose it.
 *
 * @param alternatives how many of the likeliest tokens to report, or -1 for no probabilities at all
 * @param shortlist given where the token may well be refused; it finds the allowed tokens if they
 *     are few, and else none
 */
public record Draw(
    Choice choice, Adjustments adjustments, int alternatives, @Nullable Supplier<int[]> shortlist) {
  public static Draw of(Choice choice) {
    return new Draw(choice, Adjustments.NONE, -1, null);
  }

  /** Says whether the choice alone gives all that is needed. */
  public boolean isPlain() {
    return alternatives < 0 && adjustments.isEmpty();
  }
}
