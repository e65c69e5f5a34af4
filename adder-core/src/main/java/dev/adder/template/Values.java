package dev.adder.template;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.text.Text;
import java.util.AbstractList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Python's rules for a template's values: Text, Long, Double, Boolean, List, Map and those here.
 */
final class Values {
  /** Python's None, so that no value is null. */
  enum None {
    NONE
  }

  static final Object NONE = None.NONE;

  /** What a missing name gives: empty and false, but an error to look into. */
  record Undefined(String name) {}

  /** An object whose attributes can be set from inside a loop. */
  record Namespace(Map<String, Object> attributes) {
    @Override
    public boolean equals(@Nullable Object other) {
      return this == other;
    }

    @Override
    public int hashCode() {
      return System.identityHashCode(this);
    }
  }

  /** A list that prints in round brackets. */
  static final class Tuple extends AbstractList<Object> {
    private final List<?> items;

    Tuple(List<?> items) {
      this.items = items;
    }

    @Override
    public Object get(int index) {
      return items.get(index);
    }

    @Override
    public int size() {
      return items.size();
    }
  }

  private Values() {}

  @SuppressWarnings("AnnotateFormatMethod")
  static AdderException fault(String format, @Nullable Object... arguments) {
    return Status.INVALID_ARGUMENT.error(
        "The chat template failed: %s. Check the messages, or use --raw.",
        String.format(Locale.ROOT, format, arguments));
  }

  static AdderException wrongType(Object value, String wanted) {
    return value instanceof Undefined undefined
        ? fault("'%s' is undefined", undefined.name)
        : fault("%s is not %s", typeName(value), wanted);
  }

  private static String typeName(Object value) {
    return switch (value) {
      case Text _ -> "a string";
      case List<?> _ -> "a list";
      case Map<?, ?> _ -> "a mapping";
      case Number _ -> "a number";
      case Boolean _ -> "a boolean";
      case None _ -> "none";
      default -> "an object";
    };
  }

  static boolean isTrue(Object value) {
    return switch (value) {
      case Boolean flag -> flag;
      case Text text -> text.length() > 0;
      case List<?> list -> !list.isEmpty();
      case Map<?, ?> map -> !map.isEmpty();
      case Number number -> number.doubleValue() != 0;
      case None _, Undefined _ -> false;
      default -> true;
    };
  }

  /** Returns what Python's str gives. */
  static Text text(Object value, Budget budget) {
    return value instanceof Text text
        ? text
        : value instanceof Undefined ? Text.EMPTY : Printer.python(budget).print(value);
  }

  static Text string(Object value) {
    if (value instanceof Text text) return text;
    throw wrongType(value, "a string");
  }

  static boolean isNumeric(Object value) {
    return value instanceof Number || value instanceof Boolean;
  }

  static Number number(Object value) {
    if (value instanceof Boolean flag) return flag ? 1L : 0L;
    if (value instanceof Number number) return number;
    throw wrongType(value, "a number");
  }

  static int integer(Object value) {
    return Math.clamp(number(value).longValue(), -Integer.MAX_VALUE, Integer.MAX_VALUE);
  }

  /** Returns a value that may be a mapping's key. */
  static Object key(Object value) {
    boolean nested =
        value instanceof Tuple tuple
            && tuple.stream().anyMatch(item -> item instanceof List || item instanceof Map);
    if (nested || value instanceof Map || value instanceof List && !(value instanceof Tuple))
      throw wrongType(value, "a key");
    return value;
  }

  /** Returns what a loop over the value sees. */
  static List<?> items(Object value) {
    return switch (value) {
      case List<?> list -> list;
      case Map<?, ?> map -> List.copyOf(map.keySet());
      case Text text -> Strings.characters(text);
      case Undefined _ -> List.of();
      default -> throw wrongType(value, "iterable");
    };
  }

  static List<Object> pairs(Object value) {
    if (!(value instanceof Map<?, ?> map)) throw wrongType(value, "a mapping");
    return map.entrySet().stream()
        .<Object>map(entry -> new Tuple(List.of(entry.getKey(), entry.getValue())))
        .toList();
  }

  static Map<Object, Object> dictionary(Map<String, Object> named) {
    var map = new LinkedHashMap<Object, Object>();
    named.forEach((name, value) -> map.put(Text.trusted(name), value));
    return map;
  }

  static Object call(Object target, Call call) {
    if (target instanceof Call.Target function) return call.budget().spendOn(function.call(call));
    throw wrongType(target, "callable");
  }
}
