package dev.adder.chat;

import static java.util.Objects.requireNonNull;

import dev.adder.io.Json;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Conversations and tools in the few forms that strict templates foresee. Calls are still held to
 * the schemas as they came.
 */
final class Simplified {
  private Simplified() {}

  /**
   * Puts in a blank turn (some refuse an empty one) wherever user and assistant do not alternate.
   * Calls and their results do not count.
   */
  static List<Map<String, @Nullable Object>> turns(List<Map<String, @Nullable Object>> given) {
    var turns = new ArrayList<Map<String, @Nullable Object>>();
    String due = "user";
    for (Map<String, @Nullable Object> turn : given) {
      Object role = turn.get("role");
      if (("user".equals(role) || "assistant".equals(role)) && !due.equals(role))
        turns.add(Json.object("role", due, "content", " "));
      if ("user".equals(role) || turn.containsKey("tool_calls")) due = "assistant";
      else if ("assistant".equals(role)) due = "user";
      turns.add(turn);
    }
    return turns;
  }

  static List<?> tools(List<Map<String, @Nullable Object>> tools) {
    return tools.stream()
        .map(
            tool -> {
              var function =
                  new LinkedHashMap<Object, @Nullable Object>(
                      (Map<?, ?>) requireNonNull(tool.get("function")));
              Map<Object, @Nullable Object> parameters = schema(function.get("parameters"));
              parameters.putIfAbsent("properties", Map.of());
              function.put("parameters", parameters);
              return Json.object("type", "function", "function", function);
            })
        .toList();
  }

  // Templates take every schema to be an object, with one type that is not null, and a default that
  // is text.
  private static Map<Object, @Nullable Object> schema(@Nullable Object given) {
    var schema =
        new LinkedHashMap<Object, @Nullable Object>(
            given instanceof Map<?, ?> map ? map : Map.of());
    List<?> types =
        schema.get("type") instanceof List<?> several
            ? several
            : Stream.ofNullable(schema.get("type")).toList();
    List<?> solid = types.stream().filter(type -> type != null && !type.equals("null")).toList();
    if (solid.size() < types.size()) schema.put("nullable", true);
    if (solid.size() == 1) schema.put("type", solid.getFirst());
    else schema.remove("type");
    if (solid.size() > 1)
      schema.putIfAbsent("anyOf", solid.stream().map(type -> Map.of("type", type)).toList());
    if (schema.containsKey("default")
        && !(schema.get("default") instanceof String)
        && (schema.containsKey("enum") || schema.containsKey("oneOf")))
      schema.put("default", Json.write(schema.get("default")));
    if (schema.get("items") instanceof List) schema.put("prefixItems", schema.remove("items"));
    schema.replaceAll(
        (key, value) ->
            switch (value) {
              case List<?> options when List.of("anyOf", "oneOf", "prefixItems").contains(key) ->
                  options.stream().map(Simplified::schema).toList();
              case Map<?, ?> named when key.equals("properties") -> {
                var properties = new LinkedHashMap<Object, Object>();
                named.forEach((name, property) -> properties.put(name, schema(property)));
                yield properties;
              }
              case Map<?, ?> inner when List.of("items", "additionalProperties").contains(key) ->
                  schema(inner);
              case null, default -> value;
            });
    return schema;
  }
}
