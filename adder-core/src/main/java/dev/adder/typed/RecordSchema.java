package dev.adder.typed;

import dev.adder.Description;
import dev.adder.Status;
import dev.adder.io.Json;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.RecordComponent;
import java.lang.reflect.Type;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Writes the JSON Schema of a record. Every component is required, and some may be null. */
public final class RecordSchema {
  private final Set<Class<?>> open = new HashSet<>();
  private final Map<Class<?>, String> recursive = new HashMap<>();
  private final Map<String, Object> definitions = new LinkedHashMap<>();

  private RecordSchema() {}

  public static Map<String, @Nullable Object> of(Class<? extends Record> type) {
    var writer = new RecordSchema();
    var schema = new LinkedHashMap<String, @Nullable Object>(writer.record(type));
    if (!writer.definitions.isEmpty()) schema.put("$defs", writer.definitions);
    return schema;
  }

  private Map<String, ?> record(Class<?> type) {
    if (!open.add(type))
      return Map.of(
          "$ref",
          "#/$defs/"
              + recursive.computeIfAbsent(type, _ -> type.getSimpleName() + recursive.size()));
    RecordValues.requireAccess(type);
    var properties = new LinkedHashMap<String, Object>();
    for (RecordComponent component : type.getRecordComponents()) {
      Map<String, ?> schema = value(component.getGenericType(), component);
      properties.put(
          component.getName(),
          described(
              RecordValues.isNullable(component) ? orNull(schema) : schema,
              component.getAnnotation(Description.class)));
    }
    open.remove(type);
    Map<String, ?> schema =
        described(
            Json.object(
                "type",
                "object",
                "properties",
                properties,
                "required",
                List.copyOf(properties.keySet()),
                "additionalProperties",
                false),
            type.getAnnotation(Description.class));
    if (recursive.containsKey(type)) definitions.put(recursive.get(type), schema);
    return schema;
  }

  private Map<String, ?> value(Type type, RecordComponent owner) {
    if (type instanceof Class<?> plain) {
      if (plain.isRecord()) return record(plain);
      Optional<Scalar> scalar = Scalar.of(plain);
      if (scalar.isPresent()) return scalar.get().schema();
    } else if (type instanceof ParameterizedType generic) {
      Type raw = generic.getRawType();
      Type[] of = generic.getActualTypeArguments();
      if (raw.equals(Optional.class)) return orNull(value(of[0], owner));
      if (raw.equals(List.class) || raw.equals(Set.class))
        return Json.object("type", "array", "items", value(of[0], owner));
      if (raw.equals(Map.class) && of[0].equals(String.class))
        return Json.object("type", "object", "additionalProperties", value(of[1], owner));
    }
    throw Status.UNSUPPORTED.error(
        "%s.%s holds a %s, which a model cannot fill. Use strings, numbers, booleans, enums, dates"
            + " and records, or a List, Set, Optional or Map by String of them.",
        owner.getDeclaringRecord().getSimpleName(), owner.getName(), type.getTypeName());
  }

  private static Map<String, ?> orNull(Map<String, ?> schema) {
    return Map.of("anyOf", List.of(schema, Map.of("type", "null")));
  }

  private static Map<String, ?> described(
      Map<String, ?> schema, @Nullable Description description) {
    if (description == null) return schema;
    var copy = new LinkedHashMap<String, @Nullable Object>(schema);
    copy.put("description", description.value());
    return copy;
  }
}
