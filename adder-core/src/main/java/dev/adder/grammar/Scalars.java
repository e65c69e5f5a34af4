package dev.adder.grammar;

import static dev.adder.grammar.Rules.either;
import static dev.adder.grammar.Rules.oneOf;
import static dev.adder.grammar.Rules.optional;
import static dev.adder.grammar.Rules.repeat;
import static dev.adder.grammar.Rules.sequence;
import static dev.adder.grammar.Rules.text;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The rules for a schema's strings and numbers. */
final class Scalars {

  private static final Rule DIGIT = oneOf("0123456789");
  // Room for any DECIMAL of SQL's, and an end for a model that would never stop.
  private static final int MOST_DIGITS = 40;
  private static final Rule SIGN = optional(text("-"));
  private static final Rule WHOLE =
      either(text("0"), sequence(oneOf("123456789"), repeat(DIGIT, 0, MOST_DIGITS - 1)));
  private static final Rule UNSIGNED =
      sequence(
          WHOLE,
          optional(sequence(text("."), repeat(DIGIT, 1, MOST_DIGITS))),
          optional(sequence(oneOf("eE"), optional(oneOf("+-")), repeat(DIGIT, 1, 2))));
  // Many validators compute in doubles, which hold this many.
  private static final int DOUBLES_DIGITS = 15;
  private static final int DECIMALS = 20;

  // As a bound on length this is free, and as a look-ahead it would multiply the places by that
  // bound.
  private static final Pattern LENGTH_AHEAD =
      Pattern.compile("\\^\\(\\?=\\.\\{(\\d{1,6}),(\\d{1,6})}(\\\\\\.\\?)?\\$\\)(?![?*+{])");

  private Scalars() {}

  static boolean constrainsText(Schema schema) {
    return Stream.of(Schema.PATTERNS, Schema.UNLIKE, "minLength", "maxLength")
        .anyMatch(schema::has);
  }

  /** Returns what a string may hold. */
  static Automaton automaton(Schema schema, CodePoints alphabet) {
    var patterns = new ArrayList<Regex.Node>();
    int least = schema.count("minLength", 0);
    int most = schema.count("maxLength", Integer.MAX_VALUE);
    for (Object given : schema.list(Schema.PATTERNS)) {
      String pattern = String.valueOf(given);
      Matcher length = LENGTH_AHEAD.matcher(pattern);
      if (length.lookingAt()) {
        least = Math.max(least, Integer.parseInt(length.group(1)));
        most = Math.min(most, Integer.parseInt(length.group(2)));
        pattern = "^(?=.*$)" + pattern.substring(length.end());
      }
      patterns.add(Regex.parse(pattern));
    }
    schema
        .list(Schema.UNLIKE)
        .forEach(pattern -> patterns.add(Regex.unlike(String.valueOf(pattern))));
    return new Automaton(patterns, alphabet, least, most);
  }

  static Optional<Rule> number(Schema schema, boolean whole) {
    List<BigDecimal> bounds =
        Stream.of("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
            .flatMap(key -> schema.number(key).stream())
            .toList();
    Optional<BigDecimal> multiple = schema.number("multipleOf");
    Rule unsigned = whole ? WHOLE : UNSIGNED;
    if (bounds.isEmpty() && multiple.isEmpty()) return Optional.of(sequence(SIGN, unsigned));
    if (bounds.size() == 1
        && multiple.isEmpty()
        && schema.number("minimum").filter(least -> least.signum() == 0).isPresent())
      return Optional.of(unsigned);
    if (multiple.filter(value -> value.signum() <= 0).isPresent())
      throw Schema.invalid("multipleOf must be above zero");
    int decimals =
        Math.min(
            30, bounds.stream().mapToInt(bound -> bound.scale() + 1).reduce(DECIMALS, Math::max));
    BigDecimal step =
        multiple
            .map(value -> whole ? wholeMultiple(value) : value)
            .orElse(whole ? BigDecimal.ONE : BigDecimal.ONE.movePointLeft(decimals));
    BigDecimal reach =
        bounds.stream()
            .map(bound -> bound.abs().multiply(BigDecimal.TEN))
            .reduce(
                BigDecimal.TEN.pow(multiple.isPresent() ? DOUBLES_DIGITS : MOST_DIGITS),
                BigDecimal::max);
    BigDecimal lowest =
        edge(schema.number("minimum").orElse(reach.negate()), step, RoundingMode.CEILING);
    BigDecimal highest = edge(schema.number("maximum").orElse(reach), step, RoundingMode.FLOOR);
    lowest =
        lowest.max(
            schema
                .number("exclusiveMinimum")
                .map(
                    bound ->
                        edge(bound.add(margin(bound, whole)), step, RoundingMode.FLOOR).add(step))
                .orElse(lowest));
    highest =
        highest.min(
            schema
                .number("exclusiveMaximum")
                .map(
                    bound ->
                        edge(bound.subtract(margin(bound, whole)), step, RoundingMode.CEILING)
                            .subtract(step))
                .orElse(highest));
    return lowest.compareTo(highest) > 0
        ? Optional.empty()
        : Optional.of(new BoundedNumber(lowest, highest, step, ""));
  }

  // A fraction this far from a bound is not rounded onto it.
  private static BigDecimal margin(BigDecimal bound, boolean whole) {
    return whole ? BigDecimal.ZERO : bound.abs().movePointLeft(DOUBLES_DIGITS);
  }

  private static BigDecimal wholeMultiple(BigDecimal value) {
    return value.scale() <= 0
        ? value
        : new BigDecimal(
            value
                .unscaledValue()
                .divide(value.unscaledValue().gcd(BigInteger.TEN.pow(value.scale()))));
  }

  private static BigDecimal edge(BigDecimal bound, BigDecimal step, RoundingMode direction) {
    return bound.divide(step, 0, direction).multiply(step);
  }
}
