package dev.adder.template;

import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The variables of one block, over those of the blocks around it. */
final class Scope {
  private final Map<String, Object> variables = new HashMap<>(4);
  private final @Nullable Scope outer;
  private final Budget budget;

  Scope(Budget budget) {
    this(null, budget);
  }

  private Scope(@Nullable Scope outer, Budget budget) {
    this.outer = outer;
    this.budget = budget;
  }

  Scope inner() {
    budget.spend(4);
    return new Scope(this, budget);
  }

  Budget budget() {
    return budget;
  }

  void set(String name, Object value) {
    variables.put(name, value);
  }

  Object get(String name) {
    Object value = variables.get(name);
    return value != null ? value : outer == null ? new Values.Undefined(name) : outer.get(name);
  }
}
