package dev.adder.chat;

/**
 * A part of a reply. Calls are counted from zero, and each one's arguments add up to a JSON object.
 */
public sealed interface Event {
  /** Returns what the event adds to its part. */
  String text();

  record Reasoning(String text) implements Event {}

  record Content(String text) implements Event {}

  record Call(int index, String name) implements Event {
    @Override
    public String text() {
      return "";
    }
  }

  record Arguments(int index, String text) implements Event {}
}
