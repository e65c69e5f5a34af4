package dev.adder.grammar;

import dev.adder.io.Json;
import java.math.BigDecimal;
import java.net.URI;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * What the keyword {@code format} may name. Each pattern allows the usual spellings, and no invalid
 * one.
 */
final class Formats {
  /** The least and the greatest value of a kind of integer. */
  record Bounds(BigDecimal least, BigDecimal greatest) {}

  private static final String LEAP_DAY =
      "([1-9]\\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29";
  private static final String DATE =
      "([1-9]\\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|"
          + LEAP_DAY
          + ")";
  private static final String LOCAL_TIME = "([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d(\\.\\d{1,9})?";
  // To RFC 3339, -00:00 is an unknown offset, which some parsers refuse.
  private static final String TIME =
      LOCAL_TIME + "(Z|\\+00:00|[+-](00:(15|30|45)|(0[1-9]|1[0-4]):[0-5]\\d))";
  private static final String HOURS = "T(#H(#M(#S)?)?|#M(#S)?|#S)";
  private static final String DURATION =
      ("P(#W|(#Y(#M(#D)?)?|#M(#D)?|#D)(" + HOURS + ")?|" + HOURS + ")").replace("#", "\\d{1,6}");
  private static final String LABEL = "[a-zA-Z0-9](-?[a-zA-Z0-9]){0,24}";
  private static final String HOST = "(" + LABEL + "\\.){1,4}[a-z]{2,18}";
  private static final String EMAIL = "\\w{1,20}([.+-]\\w{1,20}){0,2}@" + HOST;
  private static final String OCTET = "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)";
  private static final String IPV4 = OCTET + "(\\." + OCTET + "){3}";
  private static final String IPV6 =
      "#(:#){7}|(#(:#){0,3})?::(#(:#){0,2})?|#::#(:#){3,4}".replace("#", "[0-9a-fA-F]{1,4}");
  private static final String IN_URI = "([\\w./?=&~+:@,;!$()*-]|%[0-9A-F]{2})";
  private static final String FRAGMENT = "(#" + IN_URI + "*)?";
  private static final String URL =
      "(https?|ftp|wss?)://("
          + HOST
          + "|localhost|"
          + IPV4
          + ")(:[1-5]?[1-9]?\\d{0,2}[0-9])?([/?]"
          + IN_URI
          + "*)?"
          + FRAGMENT;
  private static final String URI =
      URL + "|(mailto|urn|tel):[\\w+]" + IN_URI + "*|file:///" + IN_URI + "*";
  private static final String URI_REFERENCE =
      URI + "|(/?[\\w.~-]+([/?]" + IN_URI + "*)?|/)?" + FRAGMENT;
  private static final String POINTER = "(/([\\w $@.:+-]|~[01])*)*";
  private static final String HEX = "[0-9a-fA-F]";

  private static final Map<String, String> PATTERNS = new HashMap<>();
  private static final Map<String, Bounds> INTEGERS = new HashMap<>();
  // These say how a value is shown or stored, and any of its type will do.
  private static final Set<String> ANNOTATIONS =
      Set.of(
          "",
          "password",
          "binary",
          "float",
          "double",
          "decimal",
          "int",
          "integer",
          "string",
          "text",
          "textarea",
          "markdown",
          "commonmark",
          "html",
          "path",
          "file-path",
          "directory-path",
          "enum");

  static {
    define(DATE, "date");
    define(TIME, "time");
    define(LOCAL_TIME, "time-local", "partial-time");
    define(DATE + "T" + TIME, "date-time");
    define(DATE + "T" + LOCAL_TIME, "date-time-local", "partial-date-time");
    define(DURATION, "duration");
    define(EMAIL, "email", "idn-email");
    define(HOST + "|" + LABEL, "hostname", "idn-hostname");
    define(IPV4, "ipv4");
    define(IPV6, "ipv6");
    define(URL, "url");
    define(URI, "uri", "iri");
    define(URI_REFERENCE, "uri-reference", "iri-reference");
    define(POINTER, "json-pointer");
    define("(0|[1-9]\\d{0,3})(#|" + POINTER + ")", "relative-json-pointer");
    define("(#{4})*(#{2}==|#{3}=)?".replace("#", "[A-Za-z0-9+/]"), "byte", "base64");
    define("#{8}(-#{4}){3}-#{12}".replace("#", HEX), "uuid", "guid");
    for (int version = 1; version <= 8; version++)
      define(
          ("#{8}-#{4}-" + version + "#{3}-[89abAB]#{3}-#{12}").replace("#", HEX), "uuid" + version);
    for (int bits = 8; bits <= 64; bits *= 2) {
      BigDecimal half = BigDecimal.TWO.pow(bits - 1);
      INTEGERS.put("int" + bits, new Bounds(half.negate(), half.subtract(BigDecimal.ONE)));
      INTEGERS.put(
          "uint" + bits, new Bounds(BigDecimal.ZERO, half.add(half).subtract(BigDecimal.ONE)));
    }
    INTEGERS.put("uint", INTEGERS.get("uint64"));
    // Protocol Buffers write these as strings.
    define("0|-?[1-9]\\d{0,17}", "int64");
    define("0|[1-9]\\d{0,18}", "uint64");
  }

  private Formats() {}

  private static void define(String pattern, String... names) {
    for (String name : names) PATTERNS.put(name, "^(" + pattern + ")$");
  }

  static void check(String name) {
    if (!PATTERNS.containsKey(name) && !INTEGERS.containsKey(name) && !ANNOTATIONS.contains(name))
      throw Schema.unsupported("the format " + Json.write(name));
  }

  static Optional<String> pattern(String name) {
    return Optional.ofNullable(PATTERNS.get(name));
  }

  static Optional<Bounds> bounds(String name) {
    return Optional.ofNullable(INTEGERS.get(name));
  }
}
