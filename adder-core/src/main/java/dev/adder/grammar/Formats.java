package dev.adder.grammar;

import dev.adder.io.Json;
import java.math.BigDecimal;
import java.net.URI;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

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
  // Libraries differ on these, so a pattern beside one says what is meant.
  private static final Map<String, String> LIBRARIES = new HashMap<>();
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
    define(HOST + "|" + LABEL, "hostname");
    define((HOST + "|" + LABEL).replace("A-Z", ""), "idn-hostname");
    define(IPV4, "ipv4");
    define(IPV6, "ipv6");
    define(URL, "url");
    define(URI, "uri", "iri");
    define(URI_REFERENCE, "uri-reference", "iri-reference");
    define(POINTER, "json-pointer");
    define("(0|[1-9]\\d{0,3})(#|" + POINTER + ")", "relative-json-pointer");
    define("(#{4})*(#{2}==|#{3}=)?".replace("#", "[A-Za-z0-9+/]"), "byte", "base64");
    define("#{8}(-#{4}){3}-#{12}".replace("#", HEX), "uuid", "guid");
    String atom = "([\\w @,:/-]|\\.|\\\\[dwsDWS.()+*?]|\\[\\^?(a-z|A-Z|0-9|[\\w .]|\\\\[dws])+\\])";
    String count = "([*+?]|\\{[1-9]\\d?,?\\})?";
    define(
        "\\^?((#|\\((\\?:)?(#%)+(\\|(#%)+)*\\))%)*\\$?".replace("#", atom).replace("%", count),
        "regex");
    defineForLibraries();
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

  private static void defineForLibraries() {
    String interface4 = IPV4 + "/(3[0-2]|[12]?\\d)";
    String interface6 = "(" + IPV6 + ")/(12[0-8]|1[01]\\d|[1-9]?\\d)";
    // A network's address has no bits past its prefix.
    String network4 =
        IntStream.rangeClosed(1, 32)
            .mapToObj(Formats::network)
            .collect(Collectors.joining("|", "0\\.0\\.0\\.0/0|", ""));
    String network6 =
        "::/0|#::/16|#(:#)?::/32|#(:#){0,2}::/48|#(:#){0,3}::/64|#(:#){7}/128"
            .replace("#", HEX + "{1,4}");
    Map.ofEntries(
            Map.entry("ipvanyaddress", IPV4 + "|" + IPV6),
            Map.entry("ipv4interface", interface4),
            Map.entry("ipv6interface", interface6),
            Map.entry("ipvanyinterface", interface4 + "|" + interface6),
            Map.entry("ipv4network", network4),
            Map.entry("ipv6network", network6),
            Map.entry("ipvanynetwork", network4 + "|" + network6),
            Map.entry("name-email", "[A-Za-z]{1,20}( [A-Za-z]{1,20}){0,3} <" + EMAIL + ">"),
            Map.entry("fraction", "-?(0|[1-9]\\d{0,17})(/[1-9]\\d{0,17})?"),
            Map.entry("base64url", "([\\w-]{4})*([\\w-]{2}==|[\\w-]{3}=)?"),
            Map.entry("jwt", "eyJ[\\w-]+\\.[\\w-]+\\.[\\w-]+"))
        .forEach((name, pattern) -> LIBRARIES.put(name, "^(" + pattern + ")$"));
  }

  private static String network(int prefix) {
    int whole = (prefix - 1) / 8;
    int step = 1 << 8 * (whole + 1) - prefix;
    String last =
        step == 1
            ? OCTET
            : step == 2
                ? "(25[024]|(2[0-4]|1\\d|[1-9])?[02468])"
                : IntStream.iterate(0, value -> value < 256, value -> value + step)
                    .mapToObj(String::valueOf)
                    .collect(Collectors.joining("|", "(", ")"));
    return "(" + OCTET + "\\.){" + whole + "}" + last + "(\\.0){" + (3 - whole) + "}/" + prefix;
  }

  /**
   * Returns a format's pattern, if it is one of strings. An unknown one is refused, unless it only
   * names a pattern beside it.
   */
  static Optional<String> pattern(String name, boolean hasPattern) {
    if (!hasPattern
        && !PATTERNS.containsKey(name)
        && !LIBRARIES.containsKey(name)
        && !INTEGERS.containsKey(name)
        && !ANNOTATIONS.contains(name)) throw Schema.unsupported("the format " + Json.write(name));
    return Optional.ofNullable(
        PATTERNS.getOrDefault(name, hasPattern ? null : LIBRARIES.get(name)));
  }

  static Optional<Bounds> bounds(String name) {
    return Optional.ofNullable(INTEGERS.get(name));
  }
}
