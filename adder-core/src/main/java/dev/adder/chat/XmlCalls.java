package dev.adder.chat;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.grammar.Notation;
import dev.adder.io.Json;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import org.jspecify.annotations.Nullable;

/** Reads calls that have a tag for each argument, and writes the arguments as JSON. */
final class XmlCalls implements CallReader {
  private final CallTags tags;

  private final Map<String, Map<?, ?>> properties = new HashMap<>();
  private Map<?, ?> current = Map.of();
  private int calls;
  private boolean first;
  private boolean inValue;
  private boolean bare;

  XmlCalls(CallTags tags, Tools tools) {
    this.tags = tags;
    tools
        .all()
        .forEach(
            tool ->
                properties.put(
                    tool.name(),
                    tool.parameters().get("properties") instanceof Map<?, ?> map ? map : Map.of()));
  }

  /** Says whether an argument is a string that is written without quotes. */
  static boolean isBare(@Nullable Object schema) {
    return schema instanceof Map<?, ?> map
        && (Objects.equals(map.get("type"), "string")
            || map.get("enum") instanceof List<?> values
                && values.stream().allMatch(String.class::isInstance));
  }

  @Override
  public void read(StringBuilder text, Consumer<Event> events) {
    Consumer<String> json =
        part -> {
          if (!part.isEmpty()) events.accept(new Event.Arguments(calls - 1, part));
        };
    while (!inValue || readValue(text, json)) {
      Matcher tag = tags.header().matcher(text);
      if (!tag.find()) return;
      if (tag.group(1) == null && tag.group(2) == null) {
        json.accept("}");
      } else if (tag.group(1) != null) {
        events.accept(new Event.Call(calls++, tag.group(1)));
        current = properties.getOrDefault(tag.group(1), Map.of());
        first = true;
        json.accept("{");
      } else {
        inValue = true;
        bare = isBare(current.get(tag.group(2)));
        json.accept((first ? "" : ", ") + Json.write(tag.group(2)) + ": " + (bare ? "\"" : ""));
        first = false;
      }
      text.delete(0, tag.end());
    }
  }

  // A string is passed on as it comes, since it may be a whole file. Says whether the value ended.
  private boolean readValue(StringBuilder text, Consumer<String> json) {
    int end = text.indexOf(tags.afterValue());
    if (end < 0 && !bare) return false;
    int certain = end >= 0 ? end : ReplyParser.startOfPossible(tags.afterValue(), text);
    if (!tags.padding().isEmpty() && certain > 0 && text.charAt(certain - 1) == '\n') certain--;
    String value = text.substring(0, certain);
    String quoted = Json.write(value);
    json.accept(bare ? quoted.substring(1, quoted.length() - (end >= 0 ? 0 : 1)) : typed(value));
    text.delete(0, end >= 0 ? end + tags.afterValue().length() : certain);
    inValue = end < 0;
    return !inValue;
  }

  // Templates print earlier arguments as Python does, and models copy that.
  private static String typed(String value) {
    String json = Notation.inJson(value.strip());
    try {
      return Json.parse(json, "", Status.INVALID_ARGUMENT) instanceof Double number
              && !Double.isFinite(number)
          ? Json.write(value)
          : json;
    } catch (AdderException notJson) {
      return Json.write(value);
    }
  }
}
