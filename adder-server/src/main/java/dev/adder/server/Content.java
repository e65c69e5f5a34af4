package dev.adder.server;

import dev.adder.AdderException;
import dev.adder.Image;
import dev.adder.chat.Message;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Reads the text and the pictures of a message, in any protocol. A picture's bytes must be in the
 * request: nothing is fetched or opened.
 */
final class Content {
  private static final Pattern DATA_URL = Pattern.compile("(?i)data:[^,]{0,200};base64,");

  private Content() {}

  /** Reads a string, or an array of parts. */
  static Message of(String role, Fields holder, String key) {
    List<Message> parts = holder.parts(key).stream().map(part -> part(role, part)).toList();
    return parts.isEmpty() ? Message.of(role, "") : Message.ofParts(parts);
  }

  static Message result(String callId, Fields holder, String key) {
    Message read = of("tool", holder, key);
    return new Message("tool", read.content(), "", List.of(), callId, read.pictures());
  }

  static Message part(String role, Fields part) {
    Image image =
        switch (part.text("type", "text")) {
          case "image_url", "input_image" -> {
            part.refuse("file_id");
            yield part.get("image_url") instanceof Map
                ? inUrl(part.object("image_url"), "url")
                : inUrl(part, "image_url");
          }
          case "image" -> {
            Fields source = part.object("source");
            yield source.text("type").equals("base64")
                ? decoded(source, "data", source.text("data"))
                : inUrl(source, source.has("url") ? "url" : "type");
          }
          default -> null;
        };
    return image == null
        ? Message.of(role, part.asText())
        : Message.of(role, "").after(List.of(image));
  }

  /** Reads Ollama's list of pictures. */
  static List<Image> images(Fields holder) {
    return holder.texts("images").stream()
        .map(text -> decoded(holder, "images", DATA_URL.matcher(text).replaceFirst("")))
        .toList();
  }

  private static Image inUrl(Fields holder, String key) {
    Matcher start = DATA_URL.matcher(holder.text(key));
    if (!start.lookingAt())
      throw holder.wrong(
          key,
          "must hold the picture itself in base64, as in data:image/png;base64,... The server"
              + " fetches no URL and opens no file");
    return decoded(holder, key, holder.text(key).substring(start.end()));
  }

  private static Image decoded(Fields holder, String key, String base64) {
    try {
      return Image.of(Base64.getMimeDecoder().decode(base64));
    } catch (IllegalArgumentException e) {
      throw holder.wrong(key, "is not valid base64");
    } catch (AdderException e) {
      throw new Refusal(
          400, "invalid_image", holder.at(key), holder.at(key) + ": " + e.getMessage());
    }
  }
}
