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
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** The rules for a schema's strings and numbers. */
final class Scalars {

  private static final Rule DIGIT = oneOf("0123456789");
  // Eighteen digits always fit a long.
  private static final Rule INTEGER =
      sequence(
          optional(text("-")),
          either(text("0"), sequence(oneOf("123456789"), repeat(DIGIT, 0, 17))));
  private static final Rule NUMBER =
      sequence(
          INTEGER,
          optional(sequence(text("."), repeat(DIGIT, 1, 16))),
          optional(sequence(oneOf("eE"), optional(oneOf("+-")), repeat(DIGIT, 1, 2))));
  private static final BigDecimal HUGE = BigDecimal.TEN.pow(15);
  private static final int DECIMALS = 8;
  private static final String LEAP_DAY = "[1-9]\\d(0[48]|[2468][048]|[13579][26])-02-29";
  private static final String DATE =
      "([1-9]\\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|"
          + LEAP_DAY
          + ")";
  private static final String TIME =
      "([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d(\\.\\d{1,6})?(Z|[+-](0\\d|1[0-4]):[0-5]\\d)";
  private static final String LABEL = "[a-z0-9]([a-z0-9]|-[a-z0-9]){0,30}";
  private static final String HOST = LABEL + "(\\." + LABEL + "){0,2}\\.[a-z]{2,3}";
  private static final String OCTET = "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)";
  private static final Map<String, String> FORMATS =
      Map.of(
          "date",
          DATE,
          "time",
          TIME,
          "date-time",
          DATE + "T" + TIME,
          "duration",
          "P(\\d{1,4}[YMWD]|(\\d{1,4}D)?T(\\d{1,4}H(\\d{1,4}M)?|\\d{1,4}M(\\d{1,4}S)?|\\d{1,4}S))",
          "uuid",
          "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
          "email",
          "\\w{1,20}([.+-]\\w{1,20}){0,2}@" + HOST,
          "hostname",
          HOST,
          "ipv4",
          OCTET + "(\\." + OCTET + "){3}",
          "ipv6",
          "[0-9a-f]{1,4}(:[0-9a-f]{1,4}){7}",
          "uri",
          "https?://" + HOST + "([/?][\\w./?=&~+-]*)?");

  private Scalars() {}

  static boolean constrainsText(Schema schema) {
    return Stream.of("pattern", "minLength", "maxLength").anyMatch(schema::has)
        || FORMATS.containsKey(schema.text("format"));
  }

  /** Returns what a string may hold. A pattern stands in for a format that comes with it. */
  static Automaton automaton(Schema schema, CodePoints alphabet) {
    String format = FORMATS.get(schema.text("format"));
    Regex.Node pattern =
        schema.has("pattern")
            ? Regex.parse(schema.text("pattern"))
            : format != null ? Regex.parse("^(" + format + ")$") : Regex.ANY_TEXT;
    return new Automaton(
        pattern,
        alphabet,
        schema.count("minLength", 0),
        schema.count("maxLength", Integer.MAX_VALUE));
  }

  static Optional<Rule> number(Schema schema, boolean whole) {
    List<BigDecimal> bounds =
        Stream.of("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
            .flatMap(key -> schema.number(key).stream())
            .toList();
    Optional<BigDecimal> multiple = schema.number("multipleOf");
    if (bounds.isEmpty() && multiple.isEmpty()) return Optional.of(whole ? INTEGER : NUMBER);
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
            .reduce(HUGE, BigDecimal::max);
    BigDecimal lowest =
        edge(schema.number("minimum").orElse(reach.negate()), step, RoundingMode.CEILING);
    BigDecimal highest = edge(schema.number("maximum").orElse(reach), step, RoundingMode.FLOOR);
    lowest =
        lowest.max(
            schema
                .number("exclusiveMinimum")
                .map(bound -> edge(bound, step, RoundingMode.FLOOR).add(step))
                .orElse(lowest));
    highest =
        highest.min(
            schema
                .number("exclusiveMaximum")
                .map(bound -> edge(bound, step, RoundingMode.CEILING).subtract(step))
                .orElse(highest));
    return lowest.compareTo(highest) > 0
        ? Optional.empty()
        : Optional.of(new BoundedNumber(lowest, highest, step, ""));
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
