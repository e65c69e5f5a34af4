package dev.adder.template;

import java.util.List;
import java.util.Map;

/** The arguments of a call to a function, a method, a filter or a test. */
record Call(List<Object> positional, Map<String, Object> named, Scope scope) {
  /** A value that a template can call. */
  interface Target {
    Object call(Call call);
  }

  Object get(int index, String name, Object fallback) {
    return index < positional.size() ? positional.get(index) : named.getOrDefault(name, fallback);
  }

  Object get(int index, String name) {
    if (index >= positional.size() && !named.containsKey(name))
      throw Values.fault("the argument '%s' is missing", name);
    return get(index, name, Values.NONE);
  }

  boolean flag(int index, String name) {
    return Values.isTrue(get(index, name, false));
  }

  /** Returns the same call without its first few arguments. */
  Call after(int count) {
    return new Call(
        positional.subList(Math.min(count, positional.size()), positional.size()), named, scope);
  }

  Budget budget() {
    return scope.budget();
  }
}
