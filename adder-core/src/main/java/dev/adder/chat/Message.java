package dev.adder.chat;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.Json;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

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
  }

  public static Message of(String role, String content) {
    return new Message(role, content, "", List.of(), "");
  }

  public static Message result(String callId, String content) {
    return new Message("tool", content, "", List.of(), callId);
  }

  /** Returns one message in place of this one and the next. */
  public Message and(Message next) {
    return new Message(
        role,
        joined(content, next.content),
        joined(reasoning, next.reasoning),
        Stream.concat(calls.stream(), next.calls.stream()).toList(),
        callId);
  }

  private static String joined(String first, String second) {
    return first.isEmpty() || second.isEmpty() ? first + second : first + "\n\n" + second;
  }
}
