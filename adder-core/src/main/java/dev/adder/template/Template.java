package dev.adder.template;

import dev.adder.Status;
import dev.adder.text.Text;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A parsed chat template. Threads may share it. */
public final class Template {
  private static final int MAX_SOURCE = 1 << 20;
  private static final Set<String> ROLES =
      Set.of("system", "developer", "user", "assistant", "tool");

  private final Statement body;

  public Template(String source) {
    if (source.length() > MAX_SOURCE)
      throw Status.UNSUPPORTED.error(
          "The chat template is longer than %,d characters. Use --raw.", MAX_SOURCE);
    body = new StatementParser(new Tokens(new Lexer(source).tokens())).template();
  }

  /**
   * Renders the template. Strings in the variables are foreign, but for the usual roles; a {@link
   * Text} keeps its own marks.
   */
  public Text render(Map<String, ? extends @Nullable Object> variables, LocalDateTime now) {
    var budget = new Budget();
    var globals = new Scope(budget);
    Globals.define(globals, now);
    Scope scope = globals.inner();
    variables.forEach((name, value) -> scope.set(name, convert(value, budget)));
    var out = new Text.Builder();
    try {
      body.run(scope, out);
    } catch (StackOverflowError e) {
      throw Budget.exceeded();
    } catch (ArithmeticException
        | IndexOutOfBoundsException
        | IllegalArgumentException
        | NoSuchElementException e) {
      throw Values.fault("%s", e.getMessage()).because(e);
    }
    return out.build();
  }

  private static Object convert(@Nullable Object value, Budget budget) {
    budget.allowFor(
        value instanceof String || value instanceof Text ? value.toString().length() : 0);
    return switch (value) {
      case null -> Values.NONE;
      case String text -> ROLES.contains(text) ? Text.trusted(text) : Text.foreign(text);
      case Integer number -> Long.valueOf(number);
      case List<?> list ->
          list.stream()
              .map(item -> convert(item, budget))
              .collect(Collectors.toCollection(ArrayList::new));
      case Map<?, ?> map -> {
        var converted = new LinkedHashMap<Object, Object>();
        map.forEach((key, item) -> converted.put(convert(key, budget), convert(item, budget)));
        yield converted;
      }
      default -> value;
    };
  }
}
