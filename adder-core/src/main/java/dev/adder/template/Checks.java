package dev.adder.template;

import static java.util.Objects.requireNonNull;

import dev.adder.text.Text;
import java.util.List;
import java.util.Map;

/** Jinja's tests, which follow "is". */
final class Checks {
  private Checks() {}

  static boolean apply(String name, Object value, Call call) {
    return switch (name) {
      case "defined" -> !(value instanceof Values.Undefined);
      case "undefined" -> value instanceof Values.Undefined;
      case "none" -> value instanceof Values.None;
      case "true" -> value instanceof Boolean flag && flag;
      case "false" -> value instanceof Boolean flag && !flag;
      case "boolean" -> value instanceof Boolean;
      case "integer" -> value instanceof Long;
      case "float" -> value instanceof Double;
      case "number" -> Values.isNumeric(value);
      case "string" -> value instanceof Text;
      case "mapping" -> value instanceof Map;
      case "iterable", "sequence" ->
          value instanceof Text
              || value instanceof List
              || value instanceof Map
              || value instanceof Values.Undefined;
      case "callable" -> value instanceof Call.Target || value instanceof Values.Undefined;
      case "odd" -> Values.number(value).longValue() % 2 != 0;
      case "even" -> Values.number(value).longValue() % 2 == 0;
      case "divisibleby" ->
          !Values.isTrue(
              Operators.apply("%", Values.number(value), call.get(0, "num"), call.budget()));
      case "lower", "upper" ->
          Values.isTrue(
              requireNonNull(StringMethods.find(Values.text(value, call.budget()), "is" + name))
                  .call(call));
      case "sameas" ->
          value.getClass() == call.get(0, "other").getClass() && compare("==", value, call);
      case "eq", "equalto", "==" -> compare("==", value, call);
      case "ne", "!=" -> compare("!=", value, call);
      case "lt", "lessthan", "<" -> compare("<", value, call);
      case "le", "<=" -> compare("<=", value, call);
      case "gt", "greaterthan", ">" -> compare(">", value, call);
      case "ge", ">=" -> compare(">=", value, call);
      case "in" -> compare("in", value, call);
      default -> throw Values.fault("there is no test '%s'", name);
    };
  }

  private static boolean compare(String operator, Object value, Call call) {
    return Operators.compare(operator, value, call.get(0, "other"), call.budget());
  }
}
