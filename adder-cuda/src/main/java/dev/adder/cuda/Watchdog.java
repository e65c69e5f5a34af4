package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.backend.Deadline;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.concurrent.locks.LockSupport;

/** Waits for the device, and ends its work when time is up or it runs too hot. */
final class Watchdog {
  private static final long SPIN_NANOS = 30_000_000;
  private static final long LISTENING_NANOS = 20_000;
  private static final long NAP_NANOS = 100_000;
  private static final long SHORTEST_GRACE_NANOS = 2_000_000_000L;
  private static final long THERMOMETER_NANOS = 1_000_000_000;

  private final Gpu gpu;
  private final Settings settings;
  private final Deadline deadline;
  private final MemorySegment signals;
  private long nextReading = System.nanoTime();
  private boolean warned;
  private boolean hung;

  Watchdog(Gpu gpu, Settings settings, int outputs) {
    this.gpu = gpu;
    this.settings = settings;
    deadline = new Deadline(settings.timeout());
    signals = gpu.allocateHost(4L * (1 + outputs));
  }

  /** Returns memory that kernels share with the host: the abort flag, then each output's token. */
  MemorySegment signals() {
    return signals;
  }

  /** Says whether a kernel is stuck, so that any call which waits for the device would be too. */
  boolean isHung() {
    return hung;
  }

  void start() {
    if (hung) throw stuck();
    signals.fill((byte) -1).set(JAVA_INT, 0, 0);
    deadline.start();
    checkTemperature();
  }

  int token(int output) {
    return signals.getAtIndex(JAVA_INT, 1 + output);
  }

  /** Waits for all launches. If it throws anything but DEVICE_ERROR, the device is idle. */
  void await(Batch batch) {
    for (long since = System.nanoTime(); !gpu.isIdle(); ) {
      if (tokensArrive(batch)) return;
      try {
        deadline.check(batch);
        checkTemperature();
      } catch (AdderException reason) {
        abort();
        throw reason;
      }
      pause(since);
    }
  }

  // Tokens are a step's last results, and show here sooner than the driver notices its end.
  // Whatever the host asks of the device next is queued behind the step.
  private boolean tokensArrive(Batch batch) {
    int outputs = batch.outputs();
    if (outputs == 0 || batch.outputRow(outputs - 1) != batch.rows() - 1 || batch.draw(0) == null)
      return false;
    for (long since = System.nanoTime(); System.nanoTime() - since < LISTENING_NANOS; ) {
      VarHandle.acquireFence();
      int arrived = 0;
      while (arrived < outputs && token(arrived) >= 0) arrived++;
      if (arrived == outputs) return true;
    }
    return false;
  }

  // The megakernel's waits poll the flag. Other kernels wait for nothing, and soon end anyway.
  private void abort() {
    signals.set(JAVA_INT, 0, 1);
    long grace = Math.max(SHORTEST_GRACE_NANOS, settings.timeout().toNanos());
    for (long since = System.nanoTime(); !gpu.isIdle(); pause(since)) {
      hung = System.nanoTime() - since > grace;
      if (hung) throw stuck();
    }
  }

  private void pause(long since) {
    if (System.nanoTime() - since < SPIN_NANOS) return;
    LockSupport.parkNanos(NAP_NANOS);
    // A virtual thread may wake on another carrier.
    gpu.bind();
  }

  private void checkTemperature() {
    if (System.nanoTime() - nextReading < 0) return;
    int degrees = gpu.temperature().orElse(0);
    if (degrees >= settings.abortCelsius()) {
      throw Status.OVERHEATED.error(
          "The GPU is at %d °C, and the limit is %d °C. Let it cool, or raise --abort-celsius.",
          degrees, settings.abortCelsius());
    }
    if (degrees >= settings.warnCelsius() && !warned)
      settings
          .listener()
          .notice(
              "Warning: the GPU is at "
                  + degrees
                  + " °C. Work stops at "
                  + settings.abortCelsius()
                  + " °C.");
    warned = degrees >= settings.warnCelsius() || warned && degrees > settings.warnCelsius() - 5;
    nextReading = System.nanoTime() + THERMOMETER_NANOS;
  }

  private static AdderException stuck() {
    return Status.DEVICE_ERROR.error(
        "The GPU has stopped answering. End this process to free it, or use --device cpu.");
  }
}
