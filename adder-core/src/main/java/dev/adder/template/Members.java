package dev.adder.template;

import dev.adder.text.Text;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Attributes, items, slices, and the methods of lists and mappings. */
final class Members {
  private Members() {}

  /** Evaluates {@code target.key}: a method if there is one, or else an item. */
  static Object attribute(Object target, Object key, Budget budget) {
    Call.Target method = method(target, key.toString());
    return method != null ? method : item(target, key, budget);
  }

  /** Evaluates {@code target[key]}. */
  static Object item(Object target, Object key, Budget budget) {
    budget.spend(1);
    String name = key instanceof Text || key instanceof Long ? key.toString() : "an item";
    Object found =
        switch (target) {
          case Values.Undefined _ -> throw Values.wrongType(target, "");
          case Map<?, ?> map -> map.get(Values.key(key));
          case Values.Namespace namespace -> namespace.attributes().get(name);
          case Loop.State loop -> loop.get(name);
          case List<?> list when key instanceof Long index -> at(list, index);
          case Text text when key instanceof Long index -> at(Strings.characters(text), index);
          default -> null;
        };
    if (found == null) found = method(target, name);
    return found == null ? new Values.Undefined(name) : found;
  }

  private static @Nullable Object at(List<?> list, long index) {
    long position = index < 0 ? index + list.size() : index;
    return position >= 0 && position < list.size() ? list.get((int) position) : null;
  }

  static Object slice(Object target, Object start, Object stop, Object stride) {
    if (!(target instanceof Text || target instanceof List))
      throw Values.wrongType(target, "sliceable");
    List<?> items = Values.items(target);
    int step = stride instanceof Values.None ? 1 : Values.integer(stride);
    if (step == 0) throw Values.fault("a slice has a step of zero");
    int lowest = step > 0 ? 0 : -1;
    int highest = items.size() + lowest;
    long from = bound(start, step > 0 ? lowest : highest, lowest, items.size());
    long to = bound(stop, step > 0 ? highest : lowest, lowest, items.size());
    if (target instanceof Text text && step == 1) {
      int first = text.toString().offsetByCodePoints(0, (int) from);
      return text.substring(
          first, text.toString().offsetByCodePoints(first, (int) Math.max(0, to - from)));
    }
    var picked = new ArrayList<Object>();
    var joined = new Text.Builder();
    for (long i = from; step > 0 ? i < to : i > to; i += step) {
      if (target instanceof Text) joined.add((Text) items.get((int) i));
      else picked.add(items.get((int) i));
    }
    return target instanceof Text ? joined.build() : picked;
  }

  private static int bound(Object given, int fallback, int lowest, int size) {
    if (given instanceof Values.None) return fallback;
    long index = Values.integer(given);
    return Math.clamp(index < 0 ? index + size : index, lowest, size + lowest);
  }

  private static Call.@Nullable Target method(Object target, String name) {
    return switch (target) {
      case Text text -> StringMethods.find(text, name);
      case Map<?, ?> map ->
          switch (name) {
            case "items" -> _ -> Values.pairs(map);
            case "keys" -> _ -> List.copyOf(map.keySet());
            case "values" -> _ -> List.copyOf(map.values());
            case "copy" -> _ -> new LinkedHashMap<>(map);
            case "get" ->
                call ->
                    Objects.requireNonNullElse(
                        map.get(Values.key(call.get(0, "key"))),
                        call.get(1, "default", Values.NONE));
            default -> null;
          };
      case List<?> list ->
          switch (name) {
            case "copy" -> _ -> new ArrayList<>(list);
            case "count" ->
                call ->
                    list.stream()
                        .filter(item -> Operators.equal(item, call.get(0, "value"), call.budget()))
                        .count();
            case "index" ->
                call ->
                    (long)
                        IntStream.range(0, list.size())
                            .filter(
                                i ->
                                    Operators.equal(
                                        list.get(i), call.get(0, "value"), call.budget()))
                            .findFirst()
                            .orElseThrow();
            // transformers' sandbox forbids these, but templates in GGUF files use them.
            case "append" ->
                call -> {
                  mutable(list).add(call.get(0, "value"));
                  return Values.NONE;
                };
            case "pop" ->
                call ->
                    mutable(list)
                        .remove(
                            Math.floorMod(Values.integer(call.get(0, "index", -1L)), list.size()));
            default -> null;
          };
      default -> null;
    };
  }

  @SuppressWarnings("unchecked") // Every list of a template's holds any value.
  private static List<Object> mutable(List<?> list) {
    if (!(list instanceof ArrayList)) throw Values.fault("this list cannot be changed");
    return (List<Object>) list;
  }
}
