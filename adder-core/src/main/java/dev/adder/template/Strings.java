package dev.adder.template;

import dev.adder.text.Text;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntPredicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Python's string operations, keeping track of foreign characters. */
final class Strings {
  private static final Pattern PERCENT = Pattern.compile("%[%sdri]");
  private static final Pattern BRACES = Pattern.compile("\\{\\{|}}|\\{(\\w{0,64})}");

  private Strings() {}

  static boolean isSpace(int character) {
    return Character.isWhitespace(character)
        || Character.isSpaceChar(character)
        || character == 0x85;
  }

  /** Returns a view of a string's code points, which is quick to go through in order. */
  static List<Text> characters(Text text) {
    String value = text.toString();
    int size = value.codePointCount(0, value.length());
    return new AbstractList<>() {
      private int index;
      private int offset;

      @Override
      public Text get(int wanted) {
        offset = size == value.length() ? wanted : value.offsetByCodePoints(offset, wanted - index);
        index = wanted;
        return text.substring(offset, value.offsetByCodePoints(offset, 1));
      }

      @Override
      public int size() {
        return size;
      }
    };
  }

  static int find(Text text, Text part, int from, Budget budget) {
    // A long part can make the search quadratic, so that is paid for first.
    budget.spend(1 + (long) (text.length() - from) * (part.length() / 256));
    int found = text.toString().indexOf(part.toString(), from);
    budget.spend(((found < 0 ? text.length() : found) - from) / 16);
    return found;
  }

  static Text strip(Text text, Object characters, boolean left, boolean right) {
    IntPredicate strips = Strings::isSpace;
    if (characters instanceof Text given)
      strips = given.toString().codePoints().boxed().collect(Collectors.toSet())::contains;
    String value = text.toString();
    int start = 0;
    int end = value.length();
    while (left && start < end && strips.test(value.codePointAt(start)))
      start = value.offsetByCodePoints(start, 1);
    while (right && end > start && strips.test(value.codePointBefore(end)))
      end = value.offsetByCodePoints(end, -1);
    return text.substring(start, end);
  }

  /** Splits at a separator, or at runs of space for None; a negative limit is none. */
  static List<Text> split(Text text, Object separator, int limit, Budget budget) {
    var parts = new ArrayList<Text>();
    String value = text.toString();
    int start = 0;
    if (separator instanceof Text by) {
      if (by.length() == 0) throw Values.fault("a separator is empty");
      for (int at;
          parts.size() != limit && (at = find(text, by, start, budget)) >= 0;
          start = at + by.length()) parts.add(paidPart(text, start, at, budget));
      parts.add(text.substring(start, value.length()));
      return parts;
    }
    while (true) {
      while (start < value.length() && isSpace(value.charAt(start))) start++;
      if (start == value.length()) return parts;
      int end = parts.size() == limit ? value.length() : start;
      while (end < value.length() && !isSpace(value.charAt(end))) end++;
      parts.add(paidPart(text, start, end, budget));
      start = end;
    }
  }

  private static Text paidPart(Text text, int start, int end, Budget budget) {
    budget.spend(8);
    return text.substring(start, end);
  }

  static Text join(List<?> items, Text separator, Budget budget) {
    var out = new Text.Builder();
    for (int i = 0; i < items.size(); i++) {
      Text item = Values.text(items.get(i), budget);
      budget.spendOnText((double) item.length() + separator.length());
      out.add(i == 0 ? Text.EMPTY : separator).add(item);
    }
    return out.build();
  }

  static Text replace(Text text, Text old, Text fresh, int limit, Budget budget) {
    if (old.length() > 0) return join(split(text, old, limit, budget), fresh, budget);
    return join(
        List.of(Text.EMPTY, join(characters(text), fresh, budget), Text.EMPTY)
            .subList(text.length() == 0 ? 1 : 0, 3),
        fresh,
        budget);
  }

  /** Capitalises each character that follows one which {@code breaks} words. */
  static Text title(Text text, IntPredicate breaks) {
    var out = new StringBuilder();
    int previous = ' ';
    for (int character : text.toString().codePoints().toArray()) {
      out.appendCodePoint(
          out.isEmpty() || breaks.test(previous)
              ? Character.toTitleCase(character)
              : Character.toLowerCase(character));
      previous = character;
    }
    return text.derive(out.toString());
  }

  static Text percent(Text format, List<?> values, Budget budget) {
    Iterator<?> next = values.iterator();
    return substitute(
        format,
        PERCENT,
        budget,
        field ->
            switch (field.group()) {
              case "%%" -> Text.trusted("%");
              case "%s" -> next.next();
              case "%r" -> Printer.python(budget).print(next.next());
              default -> Values.number(next.next()).longValue();
            });
  }

  static Text format(Text format, Call call) {
    Iterator<Object> next = call.positional().iterator();
    return substitute(
        format,
        BRACES,
        call.budget(),
        field -> {
          String name = field.group(1);
          if (name == null) return Text.trusted(field.group().substring(1));
          return name.isEmpty()
              ? next.next()
              : call.get(
                  name.matches("\\d{1,9}") ? Integer.parseInt(name) : Integer.MAX_VALUE, name);
        });
  }

  private static Text substitute(
      Text format, Pattern fields, Budget budget, Function<Matcher, Object> value) {
    var parts = new ArrayList<Object>();
    Matcher field = fields.matcher(format.toString());
    int done = 0;
    for (; field.find(); done = field.end()) {
      parts.add(paidPart(format, done, field.start(), budget));
      parts.add(value.apply(field));
    }
    parts.add(format.substring(done, format.length()));
    return join(parts, Text.EMPTY, budget);
  }
}
