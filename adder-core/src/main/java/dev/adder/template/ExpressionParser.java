package dev.adder.template;

import dev.adder.template.Lexer.Kind;
import dev.adder.text.Text;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;

/** Parses expressions, by Jinja's precedence, straight into closures. */
final class ExpressionParser {
  private static final List<List<String>> ARITHMETIC =
      List.of(List.of("+", "-"), List.of("~"), List.of("*", "/", "//", "%"), List.of("**"));
  private static final List<String> COMPARISONS = List.of("==", "!=", "<", "<=", ">", ">=", "in");
  private static final Expression NONE = _ -> Values.NONE;

  private final Tokens in;

  ExpressionParser(Tokens in) {
    this.in = in;
  }

  /** Parses an expression, or several separated by commas as a tuple. */
  Expression tuple(Supplier<Expression> item) {
    Expression first = item.get();
    if (!in.is(0, ",")) return first;
    var items = new ArrayList<>(List.of(first));
    while (in.skip(",") && !in.is(Kind.CLOSE) && !in.is(0, ")")) items.add(item.get());
    return scope -> new Values.Tuple(evaluate(items, scope));
  }

  Expression conditional() {
    return in.nested(
        () -> {
          Expression value = or();
          while (in.skip("if")) {
            Expression yes = value;
            Expression test = or();
            Expression no =
                in.skip("else") ? conditional() : _ -> new Values.Undefined("the missing else");
            value = scope -> (Values.isTrue(test.evaluate(scope)) ? yes : no).evaluate(scope);
          }
          return value;
        });
  }

  Expression or() {
    return logical("or", () -> logical("and", this::not));
  }

  private Expression logical(String word, Supplier<Expression> operand) {
    Expression value = operand.get();
    boolean decisive = word.equals("or");
    while (in.skip(word)) {
      Expression left = value;
      Expression right = operand.get();
      value =
          scope -> {
            scope.budget().spend(1);
            Object first = left.evaluate(scope);
            return Values.isTrue(first) == decisive ? first : right.evaluate(scope);
          };
    }
    return value;
  }

  private Expression not() {
    if (!in.skip("not")) return comparison();
    Expression operand = in.nested(this::not);
    return scope -> !Values.isTrue(operand.evaluate(scope));
  }

  private Expression comparison() {
    Expression first = arithmetic(0);
    var operators = new ArrayList<String>();
    var operands = new ArrayList<Expression>();
    while (COMPARISONS.stream().anyMatch(word -> in.is(0, word))
        || in.is(0, "not") && in.is(1, "in")) {
      operators.add((in.skip("not") ? "not " : "") + in.next().text());
      operands.add(arithmetic(0));
    }
    if (operators.isEmpty()) return first;
    return scope -> {
      Object left = first.evaluate(scope);
      for (int i = 0; i < operators.size(); i++) {
        Object right = operands.get(i).evaluate(scope);
        if (!Operators.compare(operators.get(i), left, right, scope.budget())) return false;
        left = right;
      }
      return true;
    };
  }

  private Expression arithmetic(int level) {
    if (level == ARITHMETIC.size()) return filtered(signed());
    Expression value = arithmetic(level + 1);
    while (in.is(Kind.SYMBOL) && ARITHMETIC.get(level).contains(in.peek(0).text())) {
      String operator = in.next().text();
      Expression left = value;
      Expression right = arithmetic(level + 1);
      value =
          scope ->
              Operators.apply(
                  operator, left.evaluate(scope), right.evaluate(scope), scope.budget());
    }
    return value;
  }

  private Expression signed() {
    if (!in.is(0, "-") && !in.is(0, "+")) return postfix(primary());
    String sign = in.next().text();
    Expression operand = in.nested(this::signed);
    return scope -> Operators.apply(sign, 0L, operand.evaluate(scope), scope.budget());
  }

  /** Parses the filters and tests that follow a value. */
  Expression filtered(Expression start) {
    Expression value = start;
    while (in.is(0, "|") || in.is(0, "is"))
      value = in.next().text().equals("|") ? filter(value) : test(value);
    return value;
  }

  Expression filter(Expression operand) {
    String name = in.expect(Kind.NAME);
    Function<Scope, Call> arguments = in.is(0, "(") ? arguments() : call(List.of(), Map.of());
    return scope -> Filters.apply(name, operand.evaluate(scope), arguments.apply(scope));
  }

  private Expression test(Expression operand) {
    boolean negated = in.skip("not");
    String name = in.expect(Kind.NAME);
    boolean bareArgument =
        in.is(Kind.STRING)
            || in.is(Kind.NUMBER)
            || in.is(0, "[")
            || in.is(0, "{")
            || in.is(Kind.NAME)
                && !List.of("else", "or", "and", "if", "is", "in", "not")
                    .contains(in.peek(0).text());
    Function<Scope, Call> arguments =
        in.is(0, "(")
            ? arguments()
            : call(bareArgument ? List.of(postfix(primary())) : List.of(), Map.of());
    return scope -> Checks.apply(name, operand.evaluate(scope), arguments.apply(scope)) != negated;
  }

  private Expression postfix(Expression start) {
    for (Expression value = start; ; ) {
      Expression target = value;
      if (in.skip(".")) {
        Object key = in.is(Kind.NUMBER) ? number() : Text.trusted(in.expect(Kind.NAME));
        value = scope -> Members.attribute(target.evaluate(scope), key, scope.budget());
      } else if (in.skip("[")) {
        value = subscript(target);
      } else if (in.is(0, "(")) {
        Function<Scope, Call> arguments = arguments();
        value = scope -> Values.call(target.evaluate(scope), arguments.apply(scope));
      } else {
        return value;
      }
    }
  }

  private Expression subscript(Expression target) {
    Expression start = bound();
    if (in.skip("]"))
      return scope -> Members.item(target.evaluate(scope), start.evaluate(scope), scope.budget());
    in.expect(":");
    Expression stop = bound();
    Expression step = in.skip(":") ? bound() : NONE;
    in.expect("]");
    return scope ->
        Members.slice(
            scope.budget().spendOn(target.evaluate(scope)),
            start.evaluate(scope),
            stop.evaluate(scope),
            step.evaluate(scope));
  }

  private Expression bound() {
    return in.is(0, ":") || in.is(0, "]") ? NONE : conditional();
  }

  Function<Scope, Call> arguments() {
    var positional = new ArrayList<Expression>();
    var named = new LinkedHashMap<String, Expression>();
    in.expect("(");
    commaSeparated(
        ")",
        () -> {
          if (in.is(Kind.NAME) && in.is(1, "=")) {
            String name = in.next().text();
            in.next();
            named.put(name, conditional());
          } else {
            positional.add(conditional());
          }
        });
    return call(positional, named);
  }

  private static Function<Scope, Call> call(
      List<Expression> positional, Map<String, Expression> named) {
    return scope -> {
      scope.budget().spend(2 + named.size());
      var values = new LinkedHashMap<String, Object>();
      named.forEach((name, value) -> values.put(name, value.evaluate(scope)));
      return new Call(evaluate(positional, scope), values, scope);
    };
  }

  void commaSeparated(String closing, Runnable item) {
    while (!in.skip(closing)) {
      item.run();
      if (!in.is(0, closing)) in.expect(",");
    }
  }

  private Expression primary() {
    if (in.is(Kind.NUMBER)) return constant(number());
    if (in.is(Kind.STRING)) {
      var text = new StringBuilder();
      while (in.is(Kind.STRING)) text.append(in.next().text());
      return constant(Text.trusted(text.toString()));
    }
    if (in.skip("(")) {
      Expression inner =
          in.is(0, ")") ? _ -> new Values.Tuple(List.of()) : tuple(this::conditional);
      in.expect(")");
      return inner;
    }
    if (in.skip("[")) {
      var items = new ArrayList<Expression>();
      commaSeparated("]", () -> items.add(conditional()));
      return scope -> evaluate(items, scope);
    }
    if (in.skip("{")) return dictionary();
    if (!in.is(Kind.NAME)) throw in.unexpected("a value");
    String name = in.next().text();
    return switch (name) {
      case "true", "True" -> constant(true);
      case "false", "False" -> constant(false);
      case "none", "None" -> NONE;
      default -> scope -> scope.get(name);
    };
  }

  private Expression dictionary() {
    var parts = new ArrayList<Expression>();
    commaSeparated(
        "}",
        () -> {
          parts.add(conditional());
          in.expect(":");
          parts.add(conditional());
        });
    return scope -> {
      List<Object> values = evaluate(parts, scope);
      var map = new LinkedHashMap<Object, Object>();
      for (int i = 0; i < values.size(); i += 2)
        map.put(Values.key(values.get(i)), values.get(i + 1));
      return scope.budget().spendOn(map);
    };
  }

  private Object number() {
    String digits = in.next().text().replace("_", "");
    return digits.matches("\\d{1,18}")
        ? (Object) Long.parseLong(digits)
        : (Object) Double.parseDouble(digits);
  }

  private static Expression constant(Object value) {
    return _ -> value;
  }

  private static List<Object> evaluate(List<Expression> items, Scope scope) {
    scope.budget().spend(2L * items.size());
    var values = new ArrayList<Object>(items.size());
    for (Expression item : items) values.add(item.evaluate(scope));
    return values;
  }
}
