package dev.adder.chat;

import java.util.function.Consumer;

/** Reads calls as they are written. {@link CallRules} has made sure of their form. */
interface CallReader {
  /** Takes what it can make sense of from the start of some text, and leaves the rest. */
  void read(StringBuilder text, Consumer<Event> events);
}
