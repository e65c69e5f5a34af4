package dev.adder.template;

import dev.adder.text.Text;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Gatherers;
import java.util.stream.Stream;

/** Jinja's filters that go through a sequence. */
final class SequenceFilters {
  private SequenceFilters() {}

  static Object apply(String name, Object value, Call call) {
    Budget budget = call.budget();
    return switch (name) {
      case "list" -> items(value, budget).collect(Collectors.toCollection(ArrayList::new));
      case "join" ->
          Strings.join(
              items(value, budget)
                  .map(attribute(call.get(1, "attribute", Values.NONE), budget))
                  .toList(),
              Values.text(call.get(0, "d", Text.EMPTY), budget),
              budget);
      case "map" -> lenientItems(value, budget).map(mapping(call)).toList();
      case "select", "reject" ->
          lenientItems(value, budget)
              .filter(item -> passes(item, call) == name.equals("select"))
              .toList();
      case "selectattr", "rejectattr" -> {
        UnaryOperator<Object> attribute = attribute(call.get(0, "attribute"), budget);
        yield lenientItems(value, budget)
            .filter(
                item -> passes(attribute.apply(item), call.after(1)) == name.equals("selectattr"))
            .toList();
      }
      case "sort" ->
          items(value, budget)
              .sorted(
                  order(
                      key(call, 1, call.get(2, "attribute", Values.NONE)),
                      call.flag(0, "reverse"),
                      budget))
              .toList();
      case "dictsort" ->
          Values.pairs(value).stream()
              .sorted(
                  order(
                      key(
                          call,
                          0,
                          call.get(1, "by", Text.EMPTY).equals(Text.trusted("value")) ? 1L : 0L),
                      call.flag(2, "reverse"),
                      budget))
              .toList();
      case "min", "max" ->
          items(value, budget)
              .min(
                  order(
                      key(call, 0, call.get(1, "attribute", Values.NONE)),
                      name.equals("max"),
                      budget))
              .orElse(new Values.Undefined(name));
      case "unique" -> {
        var seen = new HashSet<Object>();
        UnaryOperator<Object> key = key(call, 0, call.get(1, "attribute", Values.NONE));
        yield items(value, budget).filter(item -> seen.add(Values.key(key.apply(item)))).toList();
      }
      case "sum" ->
          items(value, budget)
              .map(attribute(call.get(0, "attribute", Values.NONE), budget))
              .reduce(call.get(1, "start", 0L), (a, b) -> Operators.apply("+", a, b, budget));
      case "batch" ->
          items(value, budget)
              .gather(
                  Gatherers.windowFixed(
                      Math.min(
                          Values.integer(call.get(0, "linecount")),
                          Values.items(value).size() + 1)))
              .toList();
      default -> throw Values.fault("there is no filter '%s'", name);
    };
  }

  private static Stream<Object> items(Object value, Budget budget) {
    List<?> items = Values.items(value);
    budget.spendOn(items);
    return items.stream().map(item -> item);
  }

  // Jinja's generators skip anything false without trying to go through it.
  private static Stream<Object> lenientItems(Object value, Budget budget) {
    return Values.isTrue(value) ? items(value, budget) : Stream.empty();
  }

  private static boolean passes(Object item, Call call) {
    return call.positional().isEmpty()
        ? Values.isTrue(item)
        : Checks.apply(Values.string(call.get(0, "test")).toString(), item, call.after(1));
  }

  private static UnaryOperator<Object> mapping(Call call) {
    if (!call.positional().isEmpty())
      return item ->
          Filters.apply(Values.string(call.get(0, "filter")).toString(), item, call.after(1));
    UnaryOperator<Object> attribute = attribute(call.get(0, "attribute"), call.budget());
    return item -> {
      Object found = attribute.apply(item);
      return found instanceof Values.Undefined ? call.get(1, "default", found) : found;
    };
  }

  private static UnaryOperator<Object> attribute(Object path, Budget budget) {
    if (path instanceof Values.None) return item -> item;
    List<?> keys =
        path instanceof Text text
            ? Strings.split(text, Text.trusted("."), -1, budget)
            : List.of(path);
    return item -> {
      Object found = item;
      for (Object key : keys)
        found =
            Members.item(
                found,
                key instanceof Text && key.toString().matches("\\d{1,9}")
                    ? Long.valueOf(key.toString())
                    : key,
                budget);
      return found;
    };
  }

  private static UnaryOperator<Object> key(Call call, int caseArgument, Object path) {
    UnaryOperator<Object> attribute = attribute(path, call.budget());
    if (call.flag(caseArgument, "case_sensitive")) return attribute;
    return item -> {
      Object key = attribute.apply(item);
      return key instanceof Text ? Filters.apply("lower", key, call) : key;
    };
  }

  private static Comparator<Object> order(
      UnaryOperator<Object> key, boolean reversed, Budget budget) {
    Comparator<Object> ascending = (a, b) -> Operators.order(key.apply(a), key.apply(b), budget);
    return reversed ? ascending.reversed() : ascending;
  }
}
