package dev.adder.backend;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Writes a choice as GPU kernels read it: top-k, or zero to leave it to the host, and four floats.
 */
public final class DeviceChoices {
  public static final int BYTES = 20;
  private static final int MOST_TOP_K = 100;

  private DeviceChoices() {}

  /** Writes how to choose the token after a position. */
  public static void write(@Nullable Choice choice, int position, MemorySegment to, long at) {
    to.set(
        JAVA_INT,
        at,
        choice == null
            ? 0
            : choice.isGreedy() ? 1 : choice.topK() <= MOST_TOP_K ? choice.topK() : 0);
    if (choice == null) return;
    to.set(JAVA_FLOAT, at + 4, choice.temperature());
    to.set(JAVA_FLOAT, at + 8, choice.topP());
    to.set(JAVA_FLOAT, at + 12, choice.minP());
    to.set(JAVA_FLOAT, at + 16, choice.random(position + 1));
  }
}
