package dev.adder.chat;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.Json;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * One message of a conversation.
 *
 * @param role "system", "user", "assistant" or "tool"
 * @param callId the call that a tool's message answers, or ""
 */
public record Message(
    String role, String content, String reasoning, List<Call> calls, String callId) {
  /** A model's call of a tool, whose arguments are a JSON object as text. */
  public record Call(String id, String name, String arguments) {
    /** Returns the arguments, or none if they are cut short or no object. */
    public Map<?, ?> parsedArguments() {
      try {
        return Json.parse(arguments, "", Status.INVALID_ARGUMENT) instanceof Map<?, ?> object
            ? object
            : Map.of();
      } catch (AdderException malformed) {
        return Map.of();
      }
    }

    /**
     * Returns the arguments for a template, with any that are no object as the text that they are.
     */
    Map<?, ?> shownArguments() {
      Map<?, ?> parsed = parsedArguments();
      return !parsed.isEmpty() || arguments.matches("\\s*(\\{\\s*}|null)?\\s*")
          ? parsed
          : Map.of("arguments", arguments);
    }
  }

  public static Message of(String role, String content) {
    return new Message(role, content, "", List.of(), "");
  }

  public static Message result(String callId, String content) {
    return new Message("tool", content, "", List.of(), callId);
  }

  /** Returns one message in place of several of one role. */
  static Message joined(List<Message> all) {
    Message first = all.getFirst();
    return all.size() == 1
        ? first
        : new Message(
            first.role,
            paragraphs(all, Message::content),
            paragraphs(all, Message::reasoning),
            all.stream().flatMap(message -> message.calls.stream()).toList(),
            first.callId);
  }

  private static String paragraphs(List<Message> all, Function<Message, String> part) {
    return all.stream()
        .map(part)
        .filter(text -> !text.isEmpty())
        .collect(Collectors.joining("\n\n"));
  }
}
