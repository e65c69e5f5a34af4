package dev.adder.backend;

import dev.adder.AdderException;
import dev.adder.Status;
import java.math.BigDecimal;
import java.time.Duration;

/** The time that one step has. */
public final class Deadline {
  private final Duration timeout;
  private volatile long end;

  public Deadline(Duration timeout) {
    this.timeout = timeout;
  }

  public void start() {
    end = System.nanoTime() + timeout.toNanos();
  }

  public boolean hasPassed() {
    return System.nanoTime() - end > 0;
  }

  /** Throws if the step is out of time or its batch is cancelled. */
  public void check(Batch batch) {
    if (batch.isCancelled()) throw Status.CANCELLED.error("The work was stopped.");
    if (hasPassed()) throw missed();
  }

  public AdderException missed() {
    return Status.TIMEOUT.error(
        "One step ran longer than %s s. Raise --timeout, or use a smaller model or context.",
        BigDecimal.valueOf(timeout.toNanos(), 9).stripTrailingZeros().toPlainString());
  }
}
