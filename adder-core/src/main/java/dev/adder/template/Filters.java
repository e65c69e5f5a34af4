package dev.adder.template;

import static java.util.Objects.requireNonNull;

import dev.adder.text.Text;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Jinja's filters, with transformers' tojson. */
final class Filters {
  private static final Text NEWLINE = Text.trusted("\n");

  private Filters() {}

  static Object apply(String name, Object value, Call call) {
    // These look at a value without going through it.
    boolean quick = List.of("length", "count", "first", "last", "default", "d").contains(name);
    if (quick) return compute(name, value, call);
    return call.budget().spendOn(compute(name, call.budget().spendOn(value), call));
  }

  private static Object compute(String name, Object value, Call call) {
    Budget budget = call.budget();
    return switch (name) {
      case "default", "d" ->
          value instanceof Values.Undefined || call.flag(1, "boolean") && !Values.isTrue(value)
              ? call.get(0, "default_value", Text.EMPTY)
              : value;
      case "length", "count" ->
          (long) (value instanceof Map<?, ?> map ? map.size() : Values.items(value).size());
      case "first" -> Members.item(Values.items(value), 0L, budget);
      case "last" -> Members.item(Values.items(value), -1L, budget);
      case "attr" -> Members.attribute(value, call.get(0, "name"), budget);
      case "tojson" -> toJson(value, call);
      case "string", "safe" -> Values.text(value, budget);
      case "trim" ->
          Strings.strip(Values.text(value, budget), call.get(0, "chars", Values.NONE), true, true);
      case "upper", "lower", "capitalize" ->
          requireNonNull(StringMethods.find(Values.text(value, budget), name)).call(call);
      case "title" ->
          Strings.title(
              Values.text(value, budget),
              previous -> Strings.isSpace(previous) || "-({[<".indexOf(previous) >= 0);
      case "replace" ->
          Strings.replace(
              Values.text(value, budget),
              Values.text(call.get(0, "old"), budget),
              Values.text(call.get(1, "new"), budget),
              Values.integer(call.get(2, "count", -1L)),
              budget);
      case "format" -> Strings.percent(Values.text(value, budget), call.positional(), budget);
      case "indent" -> indent(Values.string(value), call);
      case "escape", "e", "forceescape" -> escape(Values.text(value, budget), budget);
      case "wordcount" ->
          Pattern.compile("(?U)\\w+")
              .matcher(Values.text(value, budget).toString())
              .results()
              .count();
      case "int" ->
          Optional.ofNullable(parse(value))
              .<Object>map(Number::longValue)
              .orElse(call.get(0, "default", 0L));
      case "float" ->
          Optional.ofNullable(parse(value))
              .<Object>map(Number::doubleValue)
              .orElse(call.get(0, "default", 0.0));
      case "abs" ->
          Values.number(value).doubleValue() < 0 ? Operators.apply("-", 0L, value, budget) : value;
      case "round" -> value instanceof Double number ? round(number, call) : Values.number(value);
      case "items" -> value instanceof Values.Undefined ? List.of() : Values.pairs(value);
      case "reverse" ->
          Members.slice(
              value instanceof Text ? value : Values.items(value), Values.NONE, Values.NONE, -1L);
      default -> SequenceFilters.apply(name, value, call);
    };
  }

  private static Text toJson(Object value, Call call) {
    Object width = call.get(1, "indent", Values.NONE);
    String indent =
        width instanceof Values.None ? null : indentation(width, call.budget()).toString();
    List<?> separators =
        call.get(2, "separators", Values.NONE) instanceof List<?> given
            ? given
            : List.of(Text.trusted(indent == null ? ", " : ","), Text.trusted(": "));
    var style =
        new Printer.JsonStyle(
            indent,
            Values.string(separators.get(0)).toString(),
            Values.string(separators.get(1)).toString(),
            call.flag(3, "sort_keys"),
            call.flag(0, "ensure_ascii"));
    return Printer.json(style, call.budget()).print(value);
  }

  private static Text indentation(Object width, Budget budget) {
    return width instanceof Text given
        ? given
        : Values.string(Operators.apply("*", Text.trusted(" "), width, budget));
  }

  private static Text indent(Text text, Call call) {
    Text indent = indentation(call.get(0, "width", 4L), call.budget());
    List<Text> lines = Strings.split(text, NEWLINE, -1, call.budget());
    for (int i = 0; i < lines.size(); i++) {
      boolean indented =
          i == 0 ? call.flag(1, "first") : lines.get(i).length() > 0 || call.flag(2, "blank");
      if (indented)
        lines.set(i, Strings.join(List.of(indent, lines.get(i)), Text.EMPTY, call.budget()));
    }
    return Strings.join(lines, NEWLINE, call.budget());
  }

  private static Text escape(Text text, Budget budget) {
    budget.spendOnText(5.0 * text.length());
    return text.derive(
        text.toString()
            .replace("&", "&amp;")
            .replace("<", "&lt;")
            .replace(">", "&gt;")
            .replace("'", "&#39;")
            .replace("\"", "&#34;"));
  }

  private static double round(double value, Call call) {
    RoundingMode mode =
        switch (Values.string(call.get(1, "method", Text.EMPTY)).toString()) {
          case "ceil" -> RoundingMode.CEILING;
          case "floor" -> RoundingMode.FLOOR;
          default -> RoundingMode.HALF_EVEN;
        };
    return new BigDecimal(value)
        .setScale(Math.clamp(Values.integer(call.get(0, "precision", 0L)), -308, 324), mode)
        .doubleValue();
  }

  private static @Nullable Number parse(Object value) {
    if (Values.isNumeric(value)) return Values.number(value);
    String text = value instanceof Text ? value.toString().strip() : "";
    if (text.matches("[-+]?\\d{1,18}")) return Long.parseLong(text);
    return text.matches("[-+]?(\\d++\\.?\\d*+|\\.\\d++)([eE][-+]?\\d++)?")
        ? Double.valueOf(text)
        : null;
  }
}
