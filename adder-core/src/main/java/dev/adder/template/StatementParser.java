package dev.adder.template;

import dev.adder.template.Lexer.Kind;
import dev.adder.template.Statement.Flow;
import dev.adder.text.Text;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;

/** Parses text and tags straight into closures. */
final class StatementParser {
  /** Binds a value to the names on the left of a set or a for. */
  interface Target {
    void assign(Scope scope, Object value);
  }

  private static final String CAPTURED = " captured";

  private final Tokens in;
  private final ExpressionParser expressions;

  StatementParser(Tokens in) {
    this.in = in;
    expressions = new ExpressionParser(in);
  }

  Statement template() {
    return until();
  }

  // Parses statements up to a tag with one of these names, and stops on the name.
  private Statement until(String... ends) {
    var body = new ArrayList<Statement>();
    while (!(in.is(Kind.BLOCK) && Stream.of(ends).anyMatch(end -> in.is(1, end)))
        && !in.is(Kind.END)) body.add(in.nested(this::statement));
    if (in.is(Kind.END) && ends.length > 0) throw in.unexpected("'" + ends[ends.length - 1] + "'");
    in.next();
    return (scope, out) -> {
      for (Statement statement : body) {
        scope.budget().spend(1);
        Flow flow = statement.run(scope, out);
        if (flow != Flow.NEXT) return flow;
      }
      return Flow.NEXT;
    };
  }

  // Finishes an opening tag, and parses the body and its closing tag.
  private Statement block(String end) {
    in.expect(Kind.CLOSE);
    Statement body = until(end);
    in.next();
    return closed(body);
  }

  private <T> T closed(T parsed) {
    in.expect(Kind.CLOSE);
    return parsed;
  }

  private Statement statement() {
    Lexer.Token token = in.next();
    if (token.kind() == Kind.TEXT) {
      Text text = Text.trusted(token.text());
      return print(_ -> text);
    }
    if (token.kind() == Kind.PRINT)
      return print(closed(expressions.tuple(expressions::conditional)));
    String name = in.expect(Kind.NAME);
    return switch (name) {
      case "if" -> branch();
      case "for" -> loop();
      case "set" -> assignment();
      case "macro" -> macro();
      case "call" -> callBlock();
      case "filter" ->
          print(
              captured(
                  expressions.filtered(expressions.filter(scope -> scope.get(CAPTURED))),
                  block("endfilter")));
      case "generation" -> block("endgeneration");
      case "break" -> closed((_, _) -> Flow.BREAK);
      case "continue" -> closed((_, _) -> Flow.CONTINUE);
      default -> throw in.error("the tag '" + name + "' is unknown or out of place");
    };
  }

  private static Statement print(Expression value) {
    return (scope, out) -> {
      Text text = Values.text(value.evaluate(scope), scope.budget());
      scope.budget().spendOn(text);
      out.add(text);
      return Flow.NEXT;
    };
  }

  private static Statement binding(Target target, Expression value) {
    return (scope, _) -> {
      target.assign(scope, value.evaluate(scope));
      return Flow.NEXT;
    };
  }

  private static Expression captured(Expression filters, Statement body) {
    return scope -> {
      Scope inner = scope.inner();
      inner.set(CAPTURED, body.capture(inner));
      return filters.evaluate(inner);
    };
  }

  private Statement branch() {
    Expression test = closed(expressions.tuple(expressions::conditional));
    Statement yes = until("elif", "else", "endif");
    Statement no = in.skip("elif") ? in.nested(this::branch) : otherwise("endif");
    return (scope, out) -> (Values.isTrue(test.evaluate(scope)) ? yes : no).run(scope, out);
  }

  private Statement otherwise(String end) {
    return in.next().text().equals("else") ? block(end) : closed((_, _) -> Flow.NEXT);
  }

  private Statement loop() {
    Target target = target();
    in.expect("in");
    Expression items = expressions.tuple(expressions::or);
    Expression filter = in.skip("if") ? expressions.conditional() : null;
    in.expect(Kind.CLOSE);
    return new Loop(target, items, filter, until("else", "endfor"), otherwise("endfor"));
  }

  private Statement assignment() {
    Target target = target();
    if (in.skip("=")) return binding(target, closed(expressions.tuple(expressions::conditional)));
    return binding(
        target, captured(expressions.filtered(scope -> scope.get(CAPTURED)), block("endset")));
  }

  private Target target() {
    var targets = new ArrayList<Target>();
    do {
      targets.add(singleTarget());
    } while (in.skip(","));
    if (targets.size() == 1) return targets.getFirst();
    return (scope, value) -> {
      List<?> items = Values.items(value);
      if (items.size() != targets.size())
        throw Values.fault("%d values cannot fill %d names", items.size(), targets.size());
      for (int i = 0; i < items.size(); i++) targets.get(i).assign(scope, items.get(i));
    };
  }

  private Target singleTarget() {
    if (in.skip("(")) {
      Target inner = in.nested(this::target);
      in.expect(")");
      return inner;
    }
    String name = in.expect(Kind.NAME);
    if (!in.skip(".")) return (scope, value) -> scope.set(name, value);
    String attribute = in.expect(Kind.NAME);
    return (scope, value) -> {
      if (!(scope.get(name) instanceof Values.Namespace namespace))
        throw Values.fault("'%s' is not a namespace", name);
      namespace.attributes().put(attribute, value);
    };
  }

  private Statement macro() {
    String name = in.expect(Kind.NAME);
    return binding(
        (scope, value) -> scope.set(name, value), function(parameters(), block("endmacro")));
  }

  private Statement callBlock() {
    Map<String, Expression> parameters = in.is(0, "(") ? parameters() : Map.of();
    String name = in.expect(Kind.NAME);
    Function<Scope, Call> arguments = expressions.arguments();
    Expression caller = function(parameters, block("endcall"));
    return print(
        scope -> {
          Call call = arguments.apply(scope);
          call.named().put("caller", caller.evaluate(scope));
          return Values.call(scope.get(name), call);
        });
  }

  private Map<String, Expression> parameters() {
    var defaults = new LinkedHashMap<String, Expression>();
    in.expect("(");
    expressions.commaSeparated(
        ")",
        () -> {
          String name = in.expect(Kind.NAME);
          defaults.put(
              name, in.skip("=") ? expressions.conditional() : _ -> new Values.Undefined(name));
        });
    return defaults;
  }

  private static Expression function(Map<String, Expression> parameters, Statement body) {
    return outer ->
        (Call.Target)
            call -> {
              Scope scope = outer.inner();
              scope.budget().spend(8 + parameters.size());
              var extra = new LinkedHashMap<>(call.named());
              int index = 0;
              for (Map.Entry<String, Expression> parameter : parameters.entrySet()) {
                Object given =
                    index < call.positional().size()
                        ? call.positional().get(index++)
                        : extra.remove(parameter.getKey());
                scope.set(
                    parameter.getKey(),
                    given == null ? parameter.getValue().evaluate(scope) : given);
              }
              if (extra.containsKey("caller")) scope.set("caller", extra.remove("caller"));
              scope.set("varargs", new Values.Tuple(call.after(parameters.size()).positional()));
              scope.set("kwargs", Values.dictionary(extra));
              return body.capture(scope);
            };
  }
}
