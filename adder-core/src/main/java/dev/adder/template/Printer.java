package dev.adder.template;

import static java.util.Objects.requireNonNull;

import dev.adder.text.Text;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Writes values as Python's repr or json.dumps does. */
final class Printer {
  /** The arguments of json.dumps. */
  record JsonStyle(
      @Nullable String indent, String comma, String colon, boolean sortKeys, boolean asciiOnly) {}

  private static final JsonStyle PLAIN = new JsonStyle(null, ", ", ": ", false, false);

  private final boolean json;
  private final JsonStyle style;
  private final Budget budget;
  private final Text.Builder out = new Text.Builder();

  private Printer(boolean json, JsonStyle style, Budget budget) {
    this.json = json;
    this.style = style;
    this.budget = budget;
  }

  static Printer python(Budget budget) {
    return new Printer(false, PLAIN, budget);
  }

  static Printer json(JsonStyle style, Budget budget) {
    return new Printer(true, style, budget);
  }

  Text print(Object value) {
    write(value, 0);
    return out.build();
  }

  private void write(Object value, int depth) {
    budget.spendOn(value);
    switch (value) {
      case Text text -> out.add(text.derive(quote(text.toString())));
      case Boolean flag -> out.add(json ? flag.toString() : flag ? "True" : "False");
      case Values.None _ -> out.add(json ? "null" : "None");
      case Long number -> out.add(number.toString());
      case Double number -> out.add(decimal(number));
      case BigDecimal number -> out.add(number.toString());
      case Values.Tuple tuple when !json ->
          enclose(
              "(", tuple, tuple.size() == 1 ? ",)" : ")", depth, item -> write(item, depth + 1));
      case List<?> list -> enclose("[", list, "]", depth, item -> write(item, depth + 1));
      case Map<?, ?> map -> {
        var keys = new ArrayList<Object>(map.keySet());
        if (style.sortKeys) keys.sort((a, b) -> Operators.order(a, b, budget));
        enclose(
            "{",
            keys,
            "}",
            depth,
            key -> {
              write(json && !(key instanceof Text) ? json(PLAIN, budget).print(key) : key, depth);
              out.add(style.colon);
              write(requireNonNull(map.get(key)), depth + 1);
            });
      }
      default -> {
        if (json) throw Values.wrongType(value, "JSON");
        out.add(value instanceof Values.Undefined ? "Undefined" : "<object>");
      }
    }
  }

  private void enclose(
      String open, List<?> items, String close, int depth, Consumer<Object> writeItem) {
    out.add(open);
    for (int i = 0; i < items.size(); i++) {
      budget.spendOnText(style.comma.length() + style.colon.length());
      if (i > 0) out.add(style.comma);
      newLine(depth + 1);
      writeItem.accept(items.get(i));
    }
    if (!items.isEmpty()) newLine(depth);
    out.add(close);
  }

  private void newLine(int depth) {
    if (style.indent == null) return;
    budget.spendOnText((double) style.indent.length() * depth);
    out.add("\n").add(style.indent.repeat(depth));
  }

  private String quote(String text) {
    char quote = json || text.contains("'") && !text.contains("\"") ? '"' : '\'';
    var quoted = new StringBuilder().append(quote);
    String named = json ? "\n\r\t\\\b\f" : "\n\r\t\\";
    (json ? text.chars() : text.codePoints())
        .forEach(
            c -> {
              if (c == quote) quoted.append('\\').append(quote);
              else if (named.indexOf(c) >= 0)
                quoted.append('\\').append("nrt\\bf".charAt(named.indexOf(c)));
              else if (json ? c >= ' ' && (c < 0x7f || !style.asciiOnly) : isPrintable(c))
                quoted.appendCodePoint(c);
              else quoted.append(escape(c));
            });
    return quoted.append(quote).toString();
  }

  private String escape(int character) {
    budget.spend(2);
    String digits = HexFormat.of().toHexDigits(character);
    return character > 0xffff
        ? "\\U" + digits
        : json || character > 0xff ? "\\u" + digits.substring(4) : "\\x" + digits.substring(6);
  }

  private static boolean isPrintable(int character) {
    return switch (Character.getType(character)) {
      case Character.CONTROL,
          Character.FORMAT,
          Character.SURROGATE,
          Character.PRIVATE_USE,
          Character.UNASSIGNED ->
          false;
      default -> character == ' ' || !Character.isSpaceChar(character);
    };
  }

  private String decimal(double value) {
    if (!Double.isFinite(value))
      return json
          ? Double.toString(value)
          : Double.isNaN(value) ? "nan" : value > 0 ? "inf" : "-inf";
    if (value == 0) return Double.toString(value);
    BigDecimal shortest = BigDecimal.valueOf(value).stripTrailingZeros();
    int exponent = shortest.precision() - shortest.scale() - 1;
    if (exponent >= -4 && exponent < 16)
      return shortest.toPlainString() + (shortest.scale() <= 0 ? ".0" : "");
    return shortest.scaleByPowerOfTen(-exponent).toPlainString()
        + String.format(Locale.ROOT, "e%+03d", exponent);
  }
}
