package dev.adder.engine;

/**
 * One of an engine's adapters, or none.
 *
 * @param number how a batch names it
 * @param digest names its content, for the pages that it shapes
 */
public record Adapter(int number, String digest) {
  static final Adapter NONE = new Adapter(0, "");
}
