package dev.adder.template;

import dev.adder.text.Text;
import java.util.List;
import java.util.Locale;
import java.util.function.IntPredicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The methods of Python's strings. */
final class StringMethods {
  private StringMethods() {}

  static Call.@Nullable Target find(Text text, String name) {
    Call.Target method = method(text, name);
    if (method == null) return null;
    return call -> {
      call.budget().spendOn(text);
      return method.call(call);
    };
  }

  private static Call.@Nullable Target method(Text text, String name) {
    String value = text.toString();
    return switch (name) {
      case "strip", "lstrip", "rstrip" ->
          call ->
              Strings.strip(
                  text,
                  call.get(0, "chars", Values.NONE),
                  !name.equals("rstrip"),
                  !name.equals("lstrip"));
      case "split" ->
          call ->
              Strings.split(
                  text,
                  call.get(0, "sep", Values.NONE),
                  Values.integer(call.get(1, "maxsplit", -1L)),
                  call.budget());
      case "rsplit" -> call -> splitFromRight(text, call);
      case "splitlines" -> call -> lines(text, call.budget());
      case "partition" ->
          call -> partition(text, argument(call), value.indexOf(argument(call).toString()), false);
      case "rpartition" ->
          call ->
              partition(text, argument(call), value.lastIndexOf(argument(call).toString()), true);
      case "startswith" -> call -> choices(call).anyMatch(value::startsWith);
      case "endswith" -> call -> choices(call).anyMatch(value::endsWith);
      case "removeprefix" ->
          call ->
              value.startsWith(argument(call).toString())
                  ? text.substring(argument(call).length(), value.length())
                  : text;
      case "removesuffix" ->
          call ->
              value.endsWith(argument(call).toString())
                  ? text.substring(0, value.length() - argument(call).length())
                  : text;
      case "replace" ->
          call ->
              Strings.replace(
                  text,
                  argument(call),
                  Values.string(call.get(1, "new")),
                  Values.integer(call.get(2, "count", -1L)),
                  call.budget());
      case "join" -> call -> Strings.join(Values.items(call.get(0, "items")), text, call.budget());
      case "format" -> call -> Strings.format(text, call);
      case "find", "index" ->
          call ->
              position(
                  value,
                  Strings.find(
                      text,
                      argument(call),
                      value.offsetByCodePoints(
                          0,
                          Math.clamp(
                              Values.integer(call.get(1, "start", 0L)),
                              0,
                              value.codePointCount(0, value.length()))),
                      call.budget()));
      case "rfind" -> call -> position(value, value.lastIndexOf(argument(call).toString()));
      case "count" -> call -> Strings.split(text, argument(call), -1, call.budget()).size() - 1L;
      case "upper" -> _ -> text.derive(value.toUpperCase(Locale.ROOT));
      case "lower" -> _ -> text.derive(value.toLowerCase(Locale.ROOT));
      case "title" -> _ -> Strings.title(text, previous -> !Character.isLetter(previous));
      case "capitalize" -> _ -> Strings.title(text, _ -> false);
      case "isdigit" -> _ -> all(value, Character::isDigit);
      case "isalpha" -> _ -> all(value, Character::isLetter);
      case "isalnum" -> _ -> all(value, Character::isLetterOrDigit);
      case "isspace" -> _ -> all(value, Strings::isSpace);
      case "islower" ->
          _ ->
              value.codePoints().anyMatch(Character::isLowerCase)
                  && value.codePoints().noneMatch(Character::isUpperCase);
      case "isupper" ->
          _ ->
              value.codePoints().anyMatch(Character::isUpperCase)
                  && value.codePoints().noneMatch(Character::isLowerCase);
      default -> null;
    };
  }

  private static Text argument(Call call) {
    return Values.string(call.get(0, "text"));
  }

  private static Stream<String> choices(Call call) {
    List<?> choices =
        call.get(0, "text") instanceof List<?> several ? several : List.of(argument(call));
    return choices.stream().map(choice -> Values.string(call.budget().spendOn(choice)).toString());
  }

  private static boolean all(String value, IntPredicate test) {
    return !value.isEmpty() && value.codePoints().allMatch(test);
  }

  private static long position(String value, int offset) {
    return offset < 0 ? -1 : value.codePointCount(0, offset);
  }

  private static List<Text> lines(Text text, Budget budget) {
    Text newline = Text.trusted("\n");
    List<Text> lines =
        Strings.split(
            Strings.replace(text, Text.trusted("\r\n"), newline, -1, budget), newline, -1, budget);
    return lines.getLast().length() == 0 ? lines.subList(0, lines.size() - 1) : lines;
  }

  private static Object partition(Text text, Text separator, int at, boolean fromRight) {
    if (at < 0)
      return new Values.Tuple(
          fromRight
              ? List.of(Text.EMPTY, Text.EMPTY, text)
              : List.of(text, Text.EMPTY, Text.EMPTY));
    int end = at + separator.length();
    return new Values.Tuple(
        List.of(
            text.substring(0, at), text.substring(at, end), text.substring(end, text.length())));
  }

  private static Object splitFromRight(Text text, Call call) {
    UnaryOperator<Object> reverse =
        value ->
            value instanceof Text ? Members.slice(value, Values.NONE, Values.NONE, -1L) : value;
    List<Text> parts =
        Strings.split(
            (Text) reverse.apply(text),
            reverse.apply(call.get(0, "sep", Values.NONE)),
            Values.integer(call.get(1, "maxsplit", -1L)),
            call.budget());
    return parts.reversed().stream().map(reverse).toList();
  }
}
