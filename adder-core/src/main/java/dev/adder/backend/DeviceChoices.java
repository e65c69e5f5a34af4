package dev.adder.backend;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Writes a choice as GPU kernels read it. A top-k of zero leaves it to the host. */
public final class DeviceChoices {
  public static final Struct CHOICE =
      new Struct("Choice", "int top_k", "float temperature, top_p, min_p, random");
  public static final int BYTES = CHOICE.bytes();
  private static final int TOP_K = CHOICE.offset("top_k");
  private static final int TEMPERATURE = CHOICE.offset("temperature");
  private static final int TOP_P = CHOICE.offset("top_p");
  private static final int MIN_P = CHOICE.offset("min_p");
  private static final int RANDOM = CHOICE.offset("random");

  private DeviceChoices() {}

  /** Writes how to choose the token after a position, for a kernel that must rank the tokens. */
  public static void write(@Nullable Choice choice, int position, MemorySegment to, long at) {
    if (choice != null && choice.isRanked()) writeAny(choice, position, to, at);
    else to.set(JAVA_INT, at + TOP_K, 0);
  }

  /** Does the same for a kernel to which a top-k of zero is no limit. */
  public static void writeAny(Choice choice, int position, MemorySegment to, long at) {
    to.set(JAVA_INT, at + TOP_K, choice.isGreedy() ? 1 : choice.topK());
    to.set(JAVA_FLOAT, at + TEMPERATURE, choice.temperature());
    to.set(JAVA_FLOAT, at + TOP_P, choice.topP());
    to.set(JAVA_FLOAT, at + MIN_P, choice.minP());
    to.set(JAVA_FLOAT, at + RANDOM, choice.random(position + 1));
  }
}
