package dev.adder.typed;

import dev.adder.Status;
import dev.adder.io.Json;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.RecordComponent;
import java.lang.reflect.Type;
import java.time.DateTimeException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Makes records from JSON, and JSON from records. */
public final class RecordValues {
  private RecordValues() {}

  public static <T extends Record> T read(String json, Class<T> type) {
    RecordSchema.of(type);
    Object parsed = Json.parseDecimals(json, "The model's text", Status.INVALID_ARGUMENT);
    try {
      return type.cast(value(parsed, type));
    } catch (ReflectiveOperationException | IllegalArgumentException | DateTimeException e) {
      Throwable cause =
          e instanceof InvocationTargetException && e.getCause() != null ? e.getCause() : e;
      throw Status.INVALID_ARGUMENT
          .error(
              "The model's text is no valid %s (%s). Ask again, or say what is allowed in a"
                  + " @Description.",
              type.getSimpleName(), cause.getMessage())
          .because(cause);
    }
  }

  /**
   * Writes records, collections, maps and numbers as JSON, and whatever else is in them as its
   * text.
   */
  public static String write(@Nullable Object value) {
    return Json.write(tree(value));
  }

  static boolean isNullable(RecordComponent component) {
    return Stream.concat(
            Stream.of(component.getAnnotatedType().getAnnotations()),
            Stream.of(component.getAccessor().getAnnotations()))
        .anyMatch(mark -> mark.annotationType().getSimpleName().equals("Nullable"));
  }

  static void requireAccess(Class<?> type) {
    if (!Stream.of(type.getDeclaredConstructors()).allMatch(Constructor::trySetAccessible))
      throw Status.INVALID_ARGUMENT.error(
          "Adder cannot reach the record %s. Add `opens %s to dev.adder;` to the module-info.java"
              + " of %s.",
          type.getName(), type.getPackageName(), type.getModule().getName());
  }

  private static Object value(@Nullable Object json, Type type)
      throws ReflectiveOperationException {
    if (type instanceof Class<?> plain)
      return plain.isRecord()
          ? record(expect(json, Map.class, "an object"), plain)
          : scalar(json, plain);
    var generic = (ParameterizedType) type;
    Type[] of = generic.getActualTypeArguments();
    if (generic.getRawType().equals(Optional.class))
      return json == null ? Optional.empty() : Optional.of(value(json, of[0]));
    if (generic.getRawType().equals(Map.class)) {
      Map<?, ?> given = expect(json, Map.class, "an object");
      var map = new LinkedHashMap<Object, Object>();
      for (var entry : given.entrySet()) map.put(entry.getKey(), value(entry.getValue(), of[1]));
      return Collections.unmodifiableMap(map);
    }
    var items = new ArrayList<Object>();
    for (Object item : expect(json, List.class, "an array")) items.add(value(item, of[0]));
    return generic.getRawType().equals(Set.class)
        ? Collections.unmodifiableSet(new LinkedHashSet<>(items))
        : List.copyOf(items);
  }

  private static Object record(Map<?, ?> json, Class<?> type) throws ReflectiveOperationException {
    RecordComponent[] components = type.getRecordComponents();
    var values = new ArrayList<@Nullable Object>();
    for (RecordComponent component : components) {
      Object given = json.get(component.getName());
      boolean optional = component.getType() == Optional.class;
      if (given == null && !optional && !isNullable(component))
        throw new IllegalArgumentException(component.getName() + " is missing");
      values.add(given == null && !optional ? null : value(given, component.getGenericType()));
    }
    Constructor<?> constructor =
        type.getDeclaredConstructor(
            Stream.of(components).map(RecordComponent::getType).toArray(Class<?>[]::new));
    constructor.setAccessible(true);
    return constructor.newInstance(values.toArray());
  }

  private static Object scalar(@Nullable Object json, Class<?> type) {
    Scalar scalar = Scalar.of(type).orElseThrow();
    Object checked =
        switch (String.valueOf(scalar.schema().get("type"))) {
          case "string" -> expect(json, String.class, "a string");
          case "boolean" -> expect(json, Boolean.class, "a boolean");
          default -> expect(json, Number.class, "a number");
        };
    return scalar.parse().apply(checked.toString());
  }

  private static <T> T expect(@Nullable Object json, Class<T> kind, String name) {
    if (!kind.isInstance(json))
      throw new IllegalArgumentException(Json.write(json) + " is not " + name);
    return kind.cast(json);
  }

  private static @Nullable Object tree(@Nullable Object value) {
    return switch (value) {
      case null -> null;
      case Optional<?> optional -> tree(optional.orElse(null));
      case Collection<?> items -> items.stream().map(RecordValues::tree).toList();
      case Object[] items -> tree(Arrays.asList(items));
      case Map<?, ?> map -> {
        var object = new LinkedHashMap<String, @Nullable Object>();
        map.forEach((key, item) -> object.put(String.valueOf(key), tree(item)));
        yield object;
      }
      case Record record -> fields(record);
      default -> value;
    };
  }

  private static Map<String, @Nullable Object> fields(Record record) {
    requireAccess(record.getClass());
    var object = new LinkedHashMap<String, @Nullable Object>();
    for (RecordComponent component : record.getClass().getRecordComponents()) {
      Method accessor = component.getAccessor();
      accessor.setAccessible(true);
      try {
        object.put(component.getName(), tree(accessor.invoke(record)));
      } catch (ReflectiveOperationException e) {
        throw Status.INVALID_ARGUMENT
            .error("%s failed: %s. Correct it.", accessor, e.getCause())
            .because(e);
      }
    }
    return object;
  }
}
