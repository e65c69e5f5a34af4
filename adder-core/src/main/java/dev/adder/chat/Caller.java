package dev.adder.chat;

import dev.adder.job.Sharing;
import java.util.function.BooleanSupplier;

/** Who waits for some work: whose pages it may reuse, and how to tell that they have gone. */
public record Caller(Sharing sharing, BooleanSupplier isGone) {
  /** Whichever thread reads the results, until it is interrupted. */
  public static final Caller READER =
      new Caller(Sharing.OPEN, () -> Thread.currentThread().isInterrupted());
}
