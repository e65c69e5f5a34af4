package dev.adder.chat;

/** A part of a reply. Calls are counted from zero, and each one's arguments add up to a JSON object. */
public sealed interface Event {
  record Reasoning(String text) implements Event {}
  record Content(String text) implements Event {}
  record Call(int index, String name) implements Event {}
  record Arguments(int index, String text) implements Event {}
}
