package dev.adder.backend;

import org.jspecify.annotations.Nullable;

/**
 * Something that may run a program.
 *
 * @param name what the device setting calls it
 * @param problem why it cannot be used and what would cure that, or null if it can
 * @param present whether the hardware is there; "auto" takes no other device, and says why it
 *     passes one over
 */
public record Device(String name, String description, @Nullable String problem, boolean present) {
  public boolean usable() {
    return problem == null;
  }
}
