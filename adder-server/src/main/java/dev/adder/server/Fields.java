package dev.adder.server;

import dev.adder.io.Json;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A JSON object in a request. Null counts as absent, and a wrong value is refused by its path.
 *
 * @param asked the keys that have been looked for
 */
record Fields(String path, Map<?, ?> values, Set<String> asked) {
  static Fields of(String path, @Nullable Object value) {
    if (value instanceof Map<?, ?> map) return new Fields(path, map, new HashSet<>());
    throw new Refusal(
        400,
        null,
        path.isEmpty() ? null : path,
        (path.isEmpty() ? "The body" : path) + " must be a JSON object.");
  }

  boolean has(String key) {
    return get(key) != null;
  }

  @Nullable Object get(String key) {
    asked.add(key);
    return values.get(key);
  }

  /**
   * Returns the keys that are set to anything but false or nothing, and that nothing has looked
   * for.
   */
  List<String> unread() {
    return values.keySet().stream()
        .map(String::valueOf)
        .filter(key -> !asked.contains(key) && !isNothing(values.get(key)))
        .toList();
  }

  /** Returns the first of an option's names that is present, or else the first. */
  String nameAmong(String... names) {
    return Stream.of(names).filter(this::has).toList().stream().findFirst().orElse(names[0]);
  }

  String text(String key) {
    return typed(key, String.class, "a string");
  }

  String text(String key, String fallback) {
    return has(key) ? text(key) : fallback;
  }

  boolean flag(String key, boolean fallback) {
    return has(key) ? typed(key, Boolean.class, "true or false") : fallback;
  }

  double number(String key, int lowest, int highest) {
    String expected = String.format(Locale.ROOT, "a number from %,d to %,d", lowest, highest);
    double value = typed(key, Number.class, expected).doubleValue();
    if (!(value >= lowest && value <= highest)) throw wrong(key, "must be " + expected);
    return value;
  }

  int integer(String key, int lowest, int highest, int fallback) {
    if (has(key) && number(key, lowest, highest) % 1 != 0)
      throw wrong(key, "must be a whole number");
    return has(key) ? (int) number(key, lowest, highest) : fallback;
  }

  /** Returns a nested object, which is empty if absent. */
  Fields object(String key) {
    return of(at(key), has(key) ? get(key) : Map.of());
  }

  /** Returns an array, which is empty if absent. */
  List<?> list(String key) {
    return has(key) ? typed(key, List.class, "an array") : List.of();
  }

  List<Fields> objects(String key) {
    List<?> items = list(key);
    return IntStream.range(0, items.size())
        .mapToObj(i -> of(at(key) + "[" + i + "]", items.get(i)))
        .toList();
  }

  /** Returns an array of strings, or a lone string as one. */
  List<String> texts(String key) {
    if (get(key) instanceof String text) return List.of(text);
    if (!list(key).stream().allMatch(String.class::isInstance))
      throw wrong(key, "must be a string or an array of strings");
    return list(key).stream().map(String::valueOf).toList();
  }

  /** Returns content as its parts, where a string is one part of text. */
  List<Fields> parts(String key) {
    return get(key) instanceof String text
        ? List.of(of(at(key), Map.of("type", "text", "text", text)))
        : objects(key);
  }

  /** Returns content that may only be text: a string, an array of parts, or null. */
  String content(String key) {
    return parts(key).stream().map(Fields::asText).collect(Collectors.joining("\n"));
  }

  String asText() {
    return switch (text("type", "text")) {
      case "text", "input_text", "output_text", "reasoning_text", "summary_text" -> text("text");
      case "refusal" -> text("refusal");
      case "document" -> Documents.document(this);
      case "search_result" -> Documents.searchResult(this);
      case "tool_reference" -> "The tool " + text("tool_name") + " can be called.";
      default -> throw unsupportedValue("type");
    };
  }

  /** Returns strings or arrays of token ids: one, or an array of several. */
  <T> List<T> inputs(
      String key, int most, Function<String, T> fromText, Function<int[], T> fromTokens) {
    Object value = get(key);
    List<?> items =
        value instanceof List<?> list && !list.isEmpty() && !(list.getFirst() instanceof Number)
            ? list
            : Collections.singletonList(value);
    if (items.size() > most) throw wrong(key, "has more than " + most + " items, the limit");
    return items.stream()
        .map(
            item -> {
              if (item instanceof String text) return fromText.apply(text);
              if (item instanceof List<?> ids
                  && !ids.isEmpty()
                  && ids.stream().allMatch(Long.class::isInstance))
                return fromTokens.apply(
                    ids.stream()
                        .mapToInt(id -> Math.clamp((Long) id, -1, Integer.MAX_VALUE))
                        .toArray());
              throw wrong(key, "must be a string, an array of token ids, or an array of either");
            })
        .toList();
  }

  /** Refuses each option that is set to anything but false or nothing. */
  void refuse(String... keys) {
    for (String key : keys) {
      if (has(key) && !isNothing(get(key))) throw unsupported(key);
    }
  }

  Refusal unsupported(String key) {
    return new Refusal(
        400,
        "unsupported_parameter",
        at(key),
        at(key) + " is not supported by Adder. Leave it out.");
  }

  Refusal unsupportedValue(String key) {
    String value = Json.write(get(key));
    return new Refusal(
        400,
        "unsupported_value",
        at(key),
        at(key)
            + " is "
            + value.substring(0, Math.min(80, value.length()))
            + ", which Adder does not support.");
  }

  Refusal wrong(String key, String problem) {
    return new Refusal(400, null, at(key), at(key) + " " + problem + ".");
  }

  String at(String key) {
    return path.isEmpty() ? key : path + "." + key;
  }

  private static boolean isNothing(@Nullable Object value) {
    return value == null || List.of(false, "", List.of()).contains(value);
  }

  private <T> T typed(String key, Class<T> type, String expected) {
    Object value = get(key);
    if (value == null || !type.isInstance(value))
      throw wrong(key, (has(key) ? "must be " : "is missing; it must be ") + expected);
    return type.cast(value);
  }
}
