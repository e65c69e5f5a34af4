package dev.adder.template;

import dev.adder.text.Text;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A for statement. Each pass has a scope of its own, so what it sets does not outlive it. */
record Loop(
    StatementParser.Target target,
    Expression source,
    @Nullable Expression filter,
    Statement body,
    Statement ifEmpty)
    implements Statement {
  /** The variable "loop". */
  record State(List<?> items, int index) {
    Object get(String name) {
      long size = items.size();
      return switch (name) {
        case "index" -> index + 1L;
        case "index0" -> (long) index;
        case "revindex" -> size - index;
        case "revindex0" -> size - index - 1;
        case "length" -> size;
        case "first" -> index == 0;
        case "last" -> index == size - 1;
        case "depth" -> 1L;
        case "depth0" -> 0L;
        case "previtem" -> index > 0 ? items.get(index - 1) : new Values.Undefined(name);
        case "nextitem" -> index + 1 < size ? items.get(index + 1) : new Values.Undefined(name);
        case "cycle" ->
            (Call.Target) call -> call.positional().get(index % call.positional().size());
        default -> new Values.Undefined(name);
      };
    }
  }

  @Override
  public Flow run(Scope scope, Text.Builder out) {
    var items = new ArrayList<Object>();
    for (Object item : Values.items(source.evaluate(scope))) {
      scope.budget().spend(1);
      if (filter == null || Values.isTrue(filter.evaluate(bind(scope, item)))) items.add(item);
    }
    for (int i = 0; i < items.size(); i++) {
      Scope pass = bind(scope, items.get(i));
      pass.set("loop", new State(items, i));
      if (body.run(pass, out) == Flow.BREAK) break;
    }
    return items.isEmpty() ? ifEmpty.run(scope, out) : Flow.NEXT;
  }

  private Scope bind(Scope outer, Object item) {
    Scope scope = outer.inner();
    target.assign(scope, item);
    return scope;
  }
}
