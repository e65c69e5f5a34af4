package dev.adder.io;

import dev.adder.AdderException;
import dev.adder.Status;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Untrusted keys and values from a model's JSON or GGUF header, checked as they are read. */
public final class Metadata {
  private final String source;
  private final Map<?, ?> values;

  public Metadata(String source, Map<?, ?> values) {
    this.source = source;
    this.values = values;
  }

  /** Reads one of a model's JSON files. */
  public static Metadata read(Path file) {
    Impostors.refuse(file);
    return of(
        file.toString(), Json.parse(TextFile.read(file), file.toString(), Status.CORRUPT_MODEL));
  }

  /** Wraps a value that must be a JSON object. */
  public static Metadata of(String source, @Nullable Object value) {
    if (value instanceof Map<?, ?> map) return new Metadata(source, map);
    throw Status.CORRUPT_MODEL.error(
        "%s holds something else where a JSON object belongs. Download it again.", source);
  }

  public String source() {
    return source;
  }

  public Map<?, ?> values() {
    return values;
  }

  public List<String> keys() {
    return values.keySet().stream().map(String::valueOf).toList();
  }

  public boolean has(String key) {
    return values.get(key) != null;
  }

  public @Nullable Object get(String key) {
    return values.get(key);
  }

  public Metadata with(String key, @Nullable Object value) {
    var changed = new LinkedHashMap<Object, @Nullable Object>(values);
    changed.put(key, value);
    return new Metadata(source, changed);
  }

  /** Returns the keys and values as a JSON object. */
  public String toJson() {
    return Json.write(values);
  }

  /** Returns the keys that start with a prefix, without it. */
  public Metadata under(String prefix) {
    var kept = new LinkedHashMap<String, @Nullable Object>();
    for (String key : keys()) {
      if (key.startsWith(prefix)) kept.put(key.substring(prefix.length()), values.get(key));
    }
    return new Metadata(source, kept);
  }

  /** Returns a nested object, which is empty if absent. */
  public Metadata object(String key) {
    return new Metadata(source, has(key) ? typed(key, Map.class, "an object") : Map.of());
  }

  /** Returns a list, which is empty if absent. */
  public List<?> list(String key) {
    return has(key) ? typed(key, List.class, "a list") : List.of();
  }

  public List<Metadata> objects(String key) {
    return list(key).stream().map(item -> of(source, item)).toList();
  }

  /** Returns a list whose items must all be of one type. */
  public <T> List<T> list(String key, Class<T> type) {
    var items = new ArrayList<T>();
    for (Object item : list(key)) {
      if (!type.isInstance(item))
        throw wrong(key, "a list of " + type.getSimpleName().toLowerCase(Locale.ROOT) + "s");
      items.add(type.cast(item));
    }
    return items;
  }

  public String text(String key) {
    return typed(key, String.class, "text");
  }

  public String text(String key, String fallback) {
    return has(key) ? text(key) : fallback;
  }

  public boolean flag(String key, boolean fallback) {
    return has(key) ? typed(key, Boolean.class, "true or false") : fallback;
  }

  public double number(String key, double fallback) {
    double value = has(key) ? typed(key, Number.class, "a number").doubleValue() : fallback;
    if (!Double.isFinite(value)) throw wrong(key, "a finite number");
    return value;
  }

  public double positive(String key, double fallback) {
    double value = number(key, fallback);
    if (value <= 0) throw wrong(key, "above zero");
    return value;
  }

  /** Returns a whole number within bounds. */
  public int integer(String key, int lowest, int highest) {
    double value = typed(key, Number.class, "a whole number").doubleValue();
    if (value != Math.rint(value) || value < lowest || value > highest) {
      throw wrong(
          key, String.format(Locale.ROOT, "a whole number from %,d to %,d", lowest, highest));
    }
    return (int) value;
  }

  public int integer(String key, int lowest, int highest, int fallback) {
    return has(key) ? integer(key, lowest, highest) : fallback;
  }

  /** Makes the error for a key whose value is not what it should be. */
  public AdderException wrong(String key, String expected) {
    Object value = values.get(key);
    if (value == null)
      return Status.CORRUPT_MODEL.error(
          "%s lacks %s. Download or convert the model again.", source, key);
    String found = value instanceof Number || value instanceof Boolean ? ", not " + value : "";
    return Status.CORRUPT_MODEL.error(
        "In %s, %s should be %s%s. Download or convert the model again.",
        source, key, expected, found);
  }

  private <T> T typed(String key, Class<T> type, String expected) {
    Object value = values.get(key);
    if (!type.isInstance(value)) throw wrong(key, expected);
    return type.cast(value);
  }
}
