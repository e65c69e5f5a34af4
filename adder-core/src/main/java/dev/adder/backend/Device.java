package dev.adder.backend;

import org.jspecify.annotations.Nullable;

/**
 * Something that may run a program.
 *
 * @param name what the device setting calls it
 * @param problem why it cannot be used and what would cure that, or null if it can
 * @param present whether the hardware is there, so that passing it over deserves a notice
 */
public record Device(String name, String description, @Nullable String problem, boolean present) {
  public boolean usable() {
    return problem == null;
  }
}
