package dev.adder.template;

import dev.adder.text.Text;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Arithmetic and comparison, by Python's rules. */
final class Operators {
  private Operators() {}

  static Object apply(String operator, Object left, Object right, Budget budget) {
    budget.spend(1);
    if (operator.equals("~") || operator.equals("+") && left instanceof Text) {
      Text first = Values.text(left, budget);
      Text second = operator.equals("~") ? Values.text(right, budget) : Values.string(right);
      budget.spendOnText((double) first.length() + second.length());
      return new Text.Builder().add(first).add(second).build();
    }
    if (operator.equals("+") && left instanceof List<?> first && right instanceof List<?> second) {
      var both = new ArrayList<Object>(first);
      both.addAll(second);
      return budget.spendOn(both);
    }
    if (operator.equals("*") && (left instanceof Text || left instanceof List))
      return repeat(left, Values.integer(right), budget);
    if (operator.equals("*") && (right instanceof Text || right instanceof List))
      return repeat(right, Values.integer(left), budget);
    if (operator.equals("%") && left instanceof Text format)
      return Strings.percent(
          format, right instanceof Values.Tuple tuple ? tuple : List.of(right), budget);
    return calculate(operator, Values.number(left), Values.number(right));
  }

  private static Object repeat(Object value, int times, Budget budget) {
    int count = Math.max(0, times);
    if (value instanceof Text text) {
      budget.spendOnText((double) text.length() * count);
      return text.derive(text.toString().repeat(count));
    }
    budget.spend((4L * Values.items(value).size() + 1) * count);
    var repeated = new ArrayList<Object>();
    for (int i = 0; i < count; i++) repeated.addAll(Values.items(value));
    return repeated;
  }

  private static Object calculate(String operator, Number left, Number right) {
    if (List.of("/", "//", "%").contains(operator) && right.doubleValue() == 0)
      throw Values.fault("division by zero");
    if (left instanceof Long a
        && right instanceof Long b
        && !operator.equals("/")
        && !(operator.equals("**") && b < 0)) {
      return switch (operator) {
        case "+" -> Math.addExact(a, b);
        case "-" -> Math.subtractExact(a, b);
        case "*" -> Math.multiplyExact(a, b);
        case "//" -> Math.floorDiv(a, b);
        case "%" -> Math.floorMod(a, b);
        default -> Math.powExact(a, Math.toIntExact(b));
      };
    }
    double a = left.doubleValue();
    double b = right.doubleValue();
    return switch (operator) {
      case "+" -> a + b;
      case "-" -> a - b;
      case "*" -> a * b;
      case "/" -> a / b;
      case "//" -> Math.floor(a / b);
      case "%" -> a - b * Math.floor(a / b);
      default -> Math.pow(a, b);
    };
  }

  static boolean compare(String operator, Object left, Object right, Budget budget) {
    return switch (operator) {
      case "==" -> equal(left, right, budget);
      case "!=" -> !equal(left, right, budget);
      case "in" -> contains(right, left, budget);
      case "not in" -> !contains(right, left, budget);
      case "<" -> order(left, right, budget) < 0;
      case "<=" -> order(left, right, budget) <= 0;
      case ">" -> order(left, right, budget) > 0;
      default -> order(left, right, budget) >= 0;
    };
  }

  static boolean equal(Object left, Object right, Budget budget) {
    budget.spend(1);
    if (Values.isNumeric(left) && Values.isNumeric(right)) return order(left, right, budget) == 0;
    return switch (left) {
      case List<?> a ->
          right instanceof List<?> b
              && a.size() == b.size()
              && IntStream.range(0, a.size()).allMatch(i -> equal(a.get(i), b.get(i), budget));
      case Map<?, ?> a ->
          right instanceof Map<?, ?> b
              && a.size() == b.size()
              && a.entrySet().stream()
                  .allMatch(
                      entry ->
                          b.containsKey(entry.getKey())
                              && equal(entry.getValue(), b.get(entry.getKey()), budget));
      case Text a ->
          right instanceof Text b && a.length() == b.length() && budget.spendOn(a).equals(b);
      case Values.Undefined _ -> right instanceof Values.Undefined;
      case Loop.State _ -> false;
      default -> left.equals(right);
    };
  }

  static int order(Object left, Object right, Budget budget) {
    budget.spendOn(left);
    if (left instanceof Text a) return a.toString().compareTo(Values.string(right).toString());
    if (left instanceof List<?> a && right instanceof List<?> b) {
      for (int i = 0; i < Math.min(a.size(), b.size()); i++) {
        if (!equal(a.get(i), b.get(i), budget)) return order(a.get(i), b.get(i), budget);
      }
      return Integer.compare(a.size(), b.size());
    }
    if (left instanceof Long a && right instanceof Long b) return Long.compare(a, b);
    return Double.compare(
        Values.number(left).doubleValue() + 0.0, Values.number(right).doubleValue() + 0.0);
  }

  private static boolean contains(Object container, Object item, Budget budget) {
    if (container instanceof Text text)
      return Strings.find(text, Values.string(item), 0, budget) >= 0;
    if (container instanceof Map<?, ?> map) return map.containsKey(Values.key(item));
    return Values.items(container).stream().anyMatch(each -> equal(each, item, budget));
  }
}
