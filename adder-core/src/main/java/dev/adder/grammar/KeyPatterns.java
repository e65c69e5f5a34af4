package dev.adder.grammar;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** What patternProperties, and the additionalProperties beside it, ask of an object's members. */
final class KeyPatterns {
  private static final int MAX_PATTERNS = 16;

  /** A kind of member that may be written under keys of the model's choice. */
  record Kind(Object key, Object value) {}

  private record Part(Set<?> names, Map<?, ?> patterns, @Nullable Object additional) {}

  private final List<Part> parts;
  private final Function<Regex.Node, Automaton> automata;
  private final Map<String, Automaton> like = new HashMap<>();
  private final Map<String, Automaton> unlike = new HashMap<>();

  KeyPatterns(Schema schema, Function<Regex.Node, Automaton> automata) {
    this.automata = automata;
    parts =
        schema.list(Schema.KEYED).stream()
            .<Map<?, ?>>map(part -> Schema.typed(Schema.KEYED, part, Map.class))
            .map(
                part ->
                    new Part(
                        part.get("properties") instanceof Map<?, ?> named
                            ? named.keySet()
                            : Set.of(),
                        Schema.typed("patternProperties", part.get("patternProperties"), Map.class),
                        part.get("additionalProperties")))
            .toList();
    if (patterns().size() > MAX_PATTERNS)
      throw Schema.unsupported("more than " + MAX_PATTERNS + " patternProperties for one object");
  }

  /**
   * Returns the schema for a name's value. Where it is disputed whether a pattern matches, both
   * outcomes count.
   */
  Object valueOf(String name) {
    return value(
        pattern ->
            !unlike
                .computeIfAbsent(pattern, _ -> automata.apply(Regex.unlike(pattern)))
                .matches(name),
        pattern ->
            like.computeIfAbsent(pattern, _ -> automata.apply(Regex.parse(pattern))).matches(name),
        name);
  }

  /**
   * Returns a kind for the keys that match each pattern and no other, and one for the rest if they
   * have a schema.
   */
  List<Kind> kinds() {
    var kinds = new ArrayList<Kind>();
    for (String pattern : patterns())
      kinds.add(
          new Kind(
              Map.of(
                  "pattern",
                  pattern,
                  Schema.UNLIKE,
                  patterns().stream().filter(other -> !other.equals(pattern)).toList()),
              value(pattern::equals, pattern::equals, null)));
    if (parts.isEmpty()) kinds.add(new Kind(true, true));
    else if (parts.stream().anyMatch(part -> part.additional != null))
      kinds.add(new Kind(Map.of(Schema.UNLIKE, patterns()), value(_ -> false, _ -> false, null)));
    return kinds;
  }

  private List<String> patterns() {
    return parts.stream()
        .flatMap(part -> part.patterns.keySet().stream())
        .map(String::valueOf)
        .distinct()
        .toList();
  }

  private Object value(
      Predicate<String> mayMatch, Predicate<String> matches, @Nullable String name) {
    Object all = true;
    for (Part part : parts) {
      for (Map.Entry<?, ?> each : part.patterns.entrySet()) {
        if (mayMatch.test(each.getKey().toString())) all = Schema.both(all, each.getValue());
      }
      if ((name == null || !part.names.contains(name))
          && part.patterns.keySet().stream().map(String::valueOf).noneMatch(matches))
        all = Schema.both(all, part.additional);
    }
    return all;
  }
}
