package dev.adder.grammar;

import dev.adder.Status;
import dev.adder.io.Json;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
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

  private static final Pattern PYTHON_PARTS =
      Pattern.compile("'((?:[^'\\\\]++|\\\\.)*+)'|(\"(?:[^\"\\\\]++|\\\\.)*+\")|" + WORD);
  private static final Pattern GEMMA_PARTS =
      Pattern.compile(
          "(?s)#(.*?)#|(%s)(?=:)|%s"
              .formatted(WORD, WORD)
              .replace("#", Pattern.quote(GEMMA_QUOTE)));
  private static final Pattern IN_SINGLE_QUOTES = Pattern.compile("\\\\.|[\"\\x00-\\x1f]");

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

  /** Reads a value that a rule has allowed. */
  @Nullable Object read(String text) {
    String json =
        this == JSON
            ? text
            : (this == GEMMA ? GEMMA_PARTS : PYTHON_PARTS)
                .matcher(text)
                .replaceAll(part -> Matcher.quoteReplacement(inJson(part)));
    return Json.parseDecimals(json, "An item", Status.INVALID_ARGUMENT);
  }

  private String inJson(MatchResult part) {
    String inside = part.group(1);
    if (inside == null)
      return part.group(2) == null
          ? inJson(part.group())
          : this == GEMMA ? Json.write(part.group(2)) : part.group();
    if (this == GEMMA) return Json.write(inside);
    return "\""
        + IN_SINGLE_QUOTES
            .matcher(inside)
            .replaceAll(
                each ->
                    Matcher.quoteReplacement(
                        each.group().equals("\\'")
                            ? "'"
                            : each.group().length() == 2
                                ? each.group()
                                : Json.write(each.group()).replaceAll("^\"|\"$", "")))
        + "\"";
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
