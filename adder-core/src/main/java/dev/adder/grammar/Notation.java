package dev.adder.grammar;

import dev.adder.io.Json;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The ways in which models spell JSON's values. */
public enum Notation {
  JSON,
  /** Strings may also be in single quotes and span lines, and constants may be Python's. */
  PYTHON,
  /** Gemma 4: keys are bare and sorted, and strings have a token for a quote, and no escapes. */
  GEMMA;

  public static final String GEMMA_QUOTE = "<|\"|>";

  /** Matches a key that needs no quotes, a number or a constant. */
  public static final String WORD = "[^\\s=:,(){}\\[\\]<\"']+";

  private static final Map<String, String> IN_PYTHON =
      Map.of("true", "True", "false", "False", "null", "None");

  /** Returns a number or a constant as JSON has it. */
  public static String inJson(String word) {
    return IN_PYTHON.keySet().stream()
        .filter(constant -> word.equals(IN_PYTHON.get(constant)))
        .findFirst()
        .orElse(word);
  }

  public String write(@Nullable Object value) {
    if (this != GEMMA) {
      String json = Json.write(value);
      return this == PYTHON ? IN_PYTHON.getOrDefault(json, json) : json;
    }
    return switch (value) {
      case String text -> GEMMA_QUOTE + text.replace(GEMMA_QUOTE, "") + GEMMA_QUOTE;
      case List<?> items ->
          items.stream().map(this::write).collect(Collectors.joining(",", "[", "]"));
      case Map<?, ?> object ->
          object.entrySet().stream()
              .map(each -> bareKey(each.getKey()) + ":" + write(each.getValue()))
              .collect(Collectors.joining(",", "{", "}"));
      case null, default -> Json.write(value);
    };
  }

  /** Writes a key without quotes, unless it needs them. */
  public String bareKey(Object key) {
    return key.toString().matches(WORD) ? key.toString() : write(key.toString());
  }

  List<String> spellings(@Nullable Object value) {
    String json = Json.write(value);
    if (this == JSON) return List.of(json);
    if (IN_PYTHON.containsKey(json)) return List.of(json, IN_PYTHON.get(json));
    if (this == GEMMA || !(value instanceof String)) return List.of(write(value));
    return List.of(json, "'" + json.substring(1, json.length() - 1).replace("'", "\\'") + "'");
  }

  /** Returns the rule for a string, given a way to make the automaton for an alphabet. */
  Optional<Rule> string(boolean isFree, Function<CodePoints, Automaton> automata) {
    if (this == GEMMA) {
      Rule quote = Rules.text(GEMMA_QUOTE);
      return isFree
          ? Optional.of(Rules.sequence(quote, Prose.until(GEMMA_QUOTE, Rules.DONE)))
          : Characters.of(
                  automata.apply(CodePoints.WRITABLE.and(CodePoints.of("<").not())),
                  Characters.BARE)
              .map(inside -> Rules.sequence(quote, inside, quote));
    }
    Automaton automaton = automata.apply(CodePoints.WRITABLE);
    return quoted(automaton, '"')
        .map(
            rule ->
                this == JSON ? rule : Rules.either(rule, quoted(automaton, '\'').orElseThrow()));
  }

  private static Optional<Rule> quoted(Automaton automaton, char mark) {
    Rule quote = Rules.text(String.valueOf(mark));
    return Characters.of(automaton, mark).map(inside -> Rules.sequence(quote, inside, quote));
  }
}
