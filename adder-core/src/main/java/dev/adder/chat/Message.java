package dev.adder.chat;

import dev.adder.AdderException;
import dev.adder.Image;
import dev.adder.Status;
import dev.adder.io.Json;
import dev.adder.picture.Picture;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * One message of a conversation.
 *
 * @param role "system", "user", "assistant" or "tool"
 * @param callId the call that a tool's message answers, or ""
 */
public record Message(
    String role,
    String content,
    String reasoning,
    List<Call> calls,
    String callId,
    List<Shown> pictures) {
  /** A picture, after some characters of the content. */
  public record Shown(int at, Image image) {}

  public Message(String role, String content, String reasoning, List<Call> calls, String callId) {
    this(role, content, reasoning, calls, callId, List.of());
  }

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

  /**
   * Returns the message with some pictures before its text, where models were trained to find them.
   */
  public Message after(List<? extends Image> images) {
    return new Message(
        role,
        content,
        reasoning,
        calls,
        callId,
        Stream.concat(
                images.stream().map(image -> new Shown(0, Picture.of(image))), pictures.stream())
            .toList());
  }

  /** Returns the content and pictures as another role's, between two texts. */
  public Message as(String other, String before, String after) {
    return new Message(
        other,
        before + content + after,
        "",
        List.of(),
        callId,
        pictures.stream().map(each -> new Shown(before.length() + each.at, each.image)).toList());
  }

  /**
   * Returns one message in place of several of one role, with a paragraph for each that has text.
   */
  static Message joined(List<Message> all) {
    return joined(all, "\n\n", false);
  }

  /** Returns the message that has these parts, each on a line of its own. */
  public static Message ofParts(List<Message> parts) {
    return joined(parts, "\n", true);
  }

  // Nothing goes between two that have a picture between them.
  private static Message joined(List<Message> all, String separator, boolean keepsEmpty) {
    Message first = all.getFirst();
    if (all.size() == 1) return first;
    var content = new StringBuilder();
    var pictures = new ArrayList<Shown>();
    for (int i = 0; i < all.size(); i++) {
      Message each = all.get(i);
      boolean hasPictureBetween =
          !pictures.isEmpty() && pictures.getLast().at == content.length()
              || !each.pictures.isEmpty() && each.pictures.getFirst().at == 0;
      if ((keepsEmpty ? i > 0 : !content.isEmpty() && !each.content.isEmpty())
          && !hasPictureBetween) content.append(separator);
      each.pictures.forEach(
          picture -> pictures.add(new Shown(content.length() + picture.at, picture.image)));
      content.append(each.content);
    }
    return new Message(
        first.role,
        content.toString(),
        all.stream()
            .map(Message::reasoning)
            .filter(text -> !text.isEmpty())
            .collect(Collectors.joining(separator)),
        all.stream().flatMap(message -> message.calls.stream()).toList(),
        first.callId,
        pictures);
  }

  /** Returns the text before each picture, and after the last. */
  List<String> texts() {
    return IntStream.rangeClosed(0, pictures.size())
        .mapToObj(
            i ->
                content.substring(
                    i == 0 ? 0 : pictures.get(i - 1).at,
                    i == pictures.size() ? content.length() : pictures.get(i).at))
        .toList();
  }
}
