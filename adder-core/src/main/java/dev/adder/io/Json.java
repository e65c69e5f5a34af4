package dev.adder.io;

import dev.adder.Status;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.ObjectWriteContext;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.TokenStreamFactory;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.core.json.JsonReadFeature;

/**
 * JSON as maps, lists, strings, longs, doubles, booleans and null. A number that neither holds
 * stays a BigDecimal.
 */
public final class Json {
  private static final int MAX_DEPTH = 200;
  private static final int MAX_VALUES = 4_000_000;
  private static final JsonFactory FACTORY =
      JsonFactory.builder()
          .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS) // Python writes NaN and Infinity.
          .disable(TokenStreamFactory.Feature.CANONICALIZE_PROPERTY_NAMES)
          .streamReadConstraints(
              StreamReadConstraints.builder()
                  .maxNestingDepth(MAX_DEPTH)
                  .maxStringLength(TextFile.MAX_BYTES)
                  .build())
          .build();

  private final JsonParser parser;
  private final String name;
  private final Status blame;
  private final boolean keepsScales;
  private int values;

  private Json(JsonParser parser, String name, Status blame, boolean keepsScales) {
    this.keepsScales = keepsScales;
    this.parser = parser;
    this.name = name;
    this.blame = blame;
  }

  /** Parses a document; {@code name} and {@code blame} shape the error if it is malformed. */
  public static @Nullable Object parse(String text, String name, Status blame) {
    return parse(text, name, blame, false);
  }

  /** Does the same, but every fraction is a BigDecimal, so that 19.90 keeps its zero. */
  public static @Nullable Object parseDecimals(String text, String name, Status blame) {
    return parse(text, name, blame, true);
  }

  private static @Nullable Object parse(
      String text, String name, Status blame, boolean keepsScales) {
    try (JsonParser parser = FACTORY.createParser(ObjectReadContext.empty(), text)) {
      Object value = new Json(parser, name, blame, keepsScales).read(parser.nextToken());
      if (parser.nextToken() != null) {
        throw blame.error("%s has more text after its JSON value. Keep one value in it.", name);
      }
      return value;
    } catch (JacksonException e) {
      int line = e.getLocation() == null ? 1 : Math.max(1, e.getLocation().getLineNr());
      String problem =
          String.valueOf(e.getOriginalMessage())
              .replaceFirst(
                  "(?s)( \\(start marker|, from `| \\(for root|: was expecting \\().*", "");
      throw blame
          .error(
              "%s is not valid JSON at line %d (%s). Correct it or download it again.",
              name, line, problem)
          .because(e);
    }
  }

  private @Nullable Object read(@Nullable JsonToken token) {
    if (token == null) throw blame.error("%s is empty. It should hold JSON.", name);
    if (++values > MAX_VALUES) {
      throw blame.error(
          "%s holds more than %,d values, the limit for JSON. Check that it is the right file.",
          name, MAX_VALUES);
    }
    return switch (token) {
      case START_OBJECT -> {
        var map = new LinkedHashMap<String, @Nullable Object>();
        while (parser.nextToken() != JsonToken.END_OBJECT)
          map.put(parser.currentName(), read(parser.nextToken()));
        yield map;
      }
      case START_ARRAY -> {
        var list = new ArrayList<@Nullable Object>(2);
        for (JsonToken next = parser.nextToken();
            next != JsonToken.END_ARRAY;
            next = parser.nextToken()) list.add(read(next));
        yield list;
      }
      case VALUE_STRING -> parser.getString();
      case VALUE_NUMBER_INT ->
          parser.getNumberType() == JsonParser.NumberType.BIG_INTEGER
              ? fraction()
              : (Object) parser.getLongValue();
      case VALUE_NUMBER_FLOAT -> fraction();
      case VALUE_TRUE, VALUE_FALSE -> parser.getBooleanValue();
      default -> null;
    };
  }

  private Number fraction() {
    String text = parser.getString();
    double near = parser.getDoubleValue();
    // A double holds any 15 digits. Beyond its range, an exponent could make arithmetic endless.
    if (!keepsScales && text.length() <= 15
        || !Double.isFinite(near)
        || near == 0 && text.matches(".*[eE].*")) return near;
    var exact = new BigDecimal(text);
    return !keepsScales && exact.scale() > 0 && exact.compareTo(BigDecimal.valueOf(near)) == 0
        ? (Number) near
        : exact;
  }

  /** Makes an object that keeps the order of its alternating keys and values. */
  public static Map<String, @Nullable Object> object(@Nullable Object... keysAndValues) {
    var object = new LinkedHashMap<String, @Nullable Object>();
    for (int i = 0; i < keysAndValues.length; i += 2)
      object.put(String.valueOf(keysAndValues[i]), keysAndValues[i + 1]);
    return object;
  }

  /**
   * Writes a value on one line. Besides what {@link #parse} gives, it takes arrays of ints and of
   * floats.
   */
  public static String write(@Nullable Object value) {
    var text = new StringWriter();
    try (JsonGenerator out = FACTORY.createGenerator(ObjectWriteContext.empty(), text)) {
      write(value, out);
    }
    return text.toString();
  }

  private static void write(@Nullable Object value, JsonGenerator out) {
    switch (value) {
      case null -> out.writeNull();
      case Map<?, ?> map -> {
        out.writeStartObject();
        map.forEach((key, item) -> write(item, out.writeName(key.toString())));
        out.writeEndObject();
      }
      case List<?> list -> {
        out.writeStartArray();
        list.forEach(item -> write(item, out));
        out.writeEndArray();
      }
      case int[] numbers -> out.writeArray(numbers, 0, numbers.length);
      case float[] numbers -> {
        out.writeStartArray();
        for (float number : numbers) out.writeNumber(number);
        out.writeEndArray();
      }
      case Boolean flag -> out.writeBoolean(flag);
      case Double number -> out.writeNumber(number);
      case Float number -> out.writeNumber(number);
      case BigDecimal number -> out.writeNumber(number);
      case BigInteger number -> out.writeNumber(number);
      case Number number -> out.writeNumber(number.longValue());
      default -> out.writeString(value.toString());
    }
  }
}
