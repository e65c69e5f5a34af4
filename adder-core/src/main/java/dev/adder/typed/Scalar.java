package dev.adder.typed;

import dev.adder.io.Json;
import java.lang.invoke.MethodType;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;

/** A Java type that is one JSON string, number or boolean. */
record Scalar(Map<String, ?> schema, Function<String, Object> parse) {
  private static final Map<Class<?>, Scalar> ALL =
      Map.ofEntries(
          Map.entry(String.class, new Scalar(Map.of("type", "string"), text -> text)),
          Map.entry(Boolean.class, new Scalar(Map.of("type", "boolean"), Boolean::valueOf)),
          Map.entry(Byte.class, between(Byte.MIN_VALUE, Byte.MAX_VALUE, Byte::valueOf)),
          Map.entry(Short.class, between(Short.MIN_VALUE, Short.MAX_VALUE, Short::valueOf)),
          Map.entry(Integer.class, formatted("integer", "int32", Integer::valueOf)),
          Map.entry(Long.class, formatted("integer", "int64", Long::valueOf)),
          Map.entry(
              Float.class,
              new Scalar(Map.of("type", "number"), text -> finite(Float.valueOf(text), text))),
          Map.entry(
              Double.class,
              new Scalar(Map.of("type", "number"), text -> finite(Double.valueOf(text), text))),
          Map.entry(BigDecimal.class, new Scalar(Map.of("type", "number"), BigDecimal::new)),
          Map.entry(UUID.class, formatted("string", "uuid", UUID::fromString)),
          Map.entry(LocalDate.class, formatted("string", "date", LocalDate::parse)),
          Map.entry(Instant.class, formatted("string", "date-time", Instant::parse)),
          Map.entry(OffsetDateTime.class, formatted("string", "date-time", OffsetDateTime::parse)));

  static Optional<Scalar> of(Class<?> type) {
    if (!type.isEnum())
      return Optional.ofNullable(ALL.get(MethodType.methodType(type).wrap().returnType()));
    var constants = new LinkedHashMap<String, Object>();
    for (Object constant : type.getEnumConstants())
      constants.put(((Enum<?>) constant).name(), constant);
    return Optional.of(
        new Scalar(
            Json.object("type", "string", "enum", List.copyOf(constants.keySet())),
            name ->
                Optional.ofNullable(constants.get(name))
                    .orElseThrow(
                        () ->
                            new IllegalArgumentException(
                                name + " is no " + type.getSimpleName()))));
  }

  private static Object finite(Number value, String text) {
    if (!Double.isFinite(value.doubleValue()))
      throw new IllegalArgumentException(text + " is too large");
    return value;
  }

  private static Scalar formatted(String type, String format, Function<String, Object> parse) {
    return new Scalar(Json.object("type", type, "format", format), parse);
  }

  private static Scalar between(long least, long most, Function<String, Object> parse) {
    return new Scalar(Json.object("type", "integer", "minimum", least, "maximum", most), parse);
  }
}
