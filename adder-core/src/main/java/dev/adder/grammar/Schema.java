package dev.adder.grammar;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.Json;
import java.math.BigDecimal;
import java.net.URLDecoder;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One JSON Schema, with its references followed and its {@code allOf} merged into its own keywords.
 */
final class Schema {
  static final List<String> TYPES =
      List.of("object", "array", "string", "number", "integer", "boolean", "null");

  /**
   * Adder's own keyword, for the branches of a oneOf that has been rewritten, and must not overlap.
   */
  static final String DISJOINT = "$disjoint";

  /** Adder's own too: the patterns that a string must match, and those that it must not. */
  static final String PATTERNS = "$patterns";

  static final String UNLIKE = "$unlike";

  /** And the parts that have patternProperties, which cannot be merged; see {@link KeyPatterns}. */
  static final String KEYED = "$keyed";

  private static final String UNEVALUATED = "unevaluatedProperties";
  private static final int MAX_REFERENCES = 1000;
  private static final List<String> UNMERGEABLE =
      List.of("multipleOf", "prefixItems", "oneOf", DISJOINT);

  private final Object root;
  private final Map<String, @Nullable Object> keys = new HashMap<>();
  private final Set<String> types = new LinkedHashSet<>(TYPES);
  private final Map<String, Object> properties = new LinkedHashMap<>();
  private final AtomicInteger references;

  Schema(@Nullable Object schema, Object root) {
    this(schema, root, new AtomicInteger());
  }

  private Schema(@Nullable Object schema, Object root, AtomicInteger references) {
    this.references = references;
    this.root = root;
    add(schema);
  }

  /** Returns a schema that holds where both do. */
  static Object both(Object a, @Nullable Object b) {
    return a.equals(true)
        ? Objects.requireNonNullElse(b, true)
        : b == null || b.equals(true) || a.equals(b) ? a : Map.of("allOf", List.of(a, b));
  }

  Set<String> types() {
    return types;
  }

  Map<String, Object> properties() {
    return properties;
  }

  boolean has(String key) {
    return keys.get(key) != null;
  }

  /** Returns a keyword's schema, which allows anything if it is absent. */
  Object schema(String key) {
    return Objects.requireNonNullElse(keys.get(key), true);
  }

  List<?> list(String key) {
    return has(key) ? typed(key, keys.get(key), List.class) : List.of();
  }

  int count(String key, int fallback) {
    return has(key)
        ? Math.clamp(typed(key, keys.get(key), Number.class).longValue(), 0, Integer.MAX_VALUE)
        : fallback;
  }

  Optional<BigDecimal> number(String key) {
    return Optional.ofNullable(keys.get(key)).map(value -> exactly(key, value));
  }

  private static BigDecimal exactly(String key, Object value) {
    if (!Double.isFinite(typed(key, value, Number.class).doubleValue()))
      throw invalid(key + " is not finite");
    return new BigDecimal(value.toString()).stripTrailingZeros();
  }

  /** Returns the same schema without a keyword. */
  Object without(String key) {
    var rest = new HashMap<>(keys);
    rest.remove(key);
    if (types.size() < TYPES.size()) rest.put("type", List.copyOf(types));
    if (!properties.isEmpty()) rest.put("properties", properties);
    return rest.isEmpty() ? true : rest;
  }

  static AdderException invalid(String problem) {
    return Status.INVALID_ARGUMENT.error("The schema is not valid: %s. Correct it.", problem);
  }

  static AdderException unsupported(String what) {
    return Status.UNSUPPORTED.error(
        "The schema uses %s, which Adder cannot enforce. Leave it out, and check that in your"
            + " program.",
        what);
  }

  private void add(@Nullable Object schema) {
    if (schema instanceof Boolean allowed) {
      if (!allowed) types.clear();
      return;
    }
    if (!(schema instanceof Map<?, ?> map))
      throw invalid("a schema must be an object or a boolean");
    Keywords.check(map);
    if (map.get("$id") instanceof String id
        && !id.startsWith("#")
        && !map.equals(root)
        && Json.write(map).contains("\"$ref\":\"#"))
      throw unsupported("a $ref within the nested $id '" + id + "'");
    if (map.get(UNEVALUATED) != null) {
      addClosed(map, map.get(UNEVALUATED));
      return;
    }
    if (map.get("$ref") != null) add(resolve(typed("$ref", map.get("$ref"), String.class)));
    if (map.get("allOf") != null) {
      for (Object part : typed("allOf", map.get("allOf"), List.class)) add(part);
    }
    Map<?, ?> named =
        map.get("properties") == null
            ? Map.of()
            : typed("properties", map.get("properties"), Map.class);
    Object patterned = map.get("patternProperties");
    Object additional = map.get("additionalProperties");
    boolean isKeyed =
        patterned != null && !typed("patternProperties", patterned, Map.class).isEmpty();
    if (isKeyed) merge(KEYED, List.of(map));
    addProperties(named, isKeyed ? null : additional);
    if (map.get("pattern") != null)
      merge(PATTERNS, List.of(typed("pattern", map.get("pattern"), String.class)));
    if (map.get("format") != null) addFormat(typed("format", map.get("format"), String.class));
    if (map.get("not") != null) addOpposite(map.get("not"));
    Object earlierItems = has("prefixItems") ? true : schema("items");
    if (map.containsKey("const")) merge("enum", Collections.singletonList(map.get("const")));
    map.forEach(
        (name, value) -> {
          String key = name.toString();
          if (value == null) return;
          switch (key) {
            case "type" ->
                narrow(
                    value instanceof List<?> several ? several : List.of(value),
                    Objects.equals(map.get("nullable"), true));
            case "items" -> merge(value instanceof List ? "prefixItems" : key, value);
            case "additionalItems" -> {
              if (map.get("items") instanceof List) merge("items", value);
            }
            // Draft 4 makes these flags on the inclusive bounds.
            case "exclusiveMinimum", "exclusiveMaximum" -> {
              if (!value.equals(false))
                merge(
                    key,
                    value.equals(true)
                        ? map.get(key.endsWith("Minimum") ? "minimum" : "maximum")
                        : value);
            }
            case "uniqueItems" -> {
              if (typed(key, value, Boolean.class)) merge(key, true);
            }
            case "additionalProperties" -> {
              if (!isKeyed) merge(key, value);
            }
            default -> {
              if (Keywords.PLAIN.contains(key)) merge(key, value);
            }
          }
        });
    // The items of a part with no prefix of its own include those of another part's prefix.
    Object ofAll =
        map.get("prefixItems") != null || map.get("items") instanceof List
            ? earlierItems
            : map.get("items");
    if (has("prefixItems"))
      keys.put(
          "prefixItems",
          list("prefixItems").stream()
              .map(item -> both(Objects.requireNonNullElse(item, true), ofAll))
              .toList());
  }

  // Only the opposite of everything, or of some types, is a schema of the usual kind.
  private void addOpposite(Object opposite) {
    if (opposite instanceof Map<?, ?> map
        && !map.keySet().stream().filter(Keywords::constrains).allMatch("type"::equals))
      throw unsupported("not, of more than a type");
    Set<String> excluded = new Schema(opposite, root, references).types;
    if (excluded.contains("integer") && !excluded.contains("number") && types.contains("number"))
      throw unsupported("not, of the integers among numbers");
    types.removeAll(excluded);
  }

  private void addFormat(String name) {
    Formats.pattern(name, has(PATTERNS)).ifPresent(pattern -> merge(PATTERNS, List.of(pattern)));
    Formats.bounds(name)
        .ifPresent(
            bounds -> {
              merge("minimum", bounds.least());
              merge("maximum", bounds.greatest());
            });
  }

  // Once a schema's parts are merged and one branch is chosen, what is unevaluated is just
  // additional.
  private void addClosed(Map<?, ?> map, Object unevaluated) {
    // This takes as much of the stack as several references do.
    references.addAndGet(4);
    var open = new HashMap<Object, @Nullable Object>(map);
    open.keySet().removeAll(Set.of(UNEVALUATED, "$id"));
    var merged = new Schema(open, root, references);
    if (merged.has(KEYED)) throw unsupported(UNEVALUATED + " beside patternProperties");
    String choice = merged.has("anyOf") ? "anyOf" : "oneOf";
    Object common = merged.without(choice);
    if (merged.has(choice)) {
      List<Object> branches =
          merged.list(choice).stream().map(branch -> both(common, branch)).toList();
      merge(
          "anyOf",
          branches.stream()
              .map(branch -> Map.of("allOf", List.of(branch), UNEVALUATED, unevaluated))
              .toList());
      if (choice.equals("oneOf")) merge(DISJOINT, branches);
      return;
    }
    add(common);
    if (merged.has("additionalProperties")) return;
    var named = new LinkedHashMap<>(merged.properties);
    named.replaceAll((_, _) -> true);
    add(Map.of("properties", named, "additionalProperties", unevaluated));
  }

  private void narrow(List<?> names, boolean nullable) {
    for (Object name : names) {
      if (!TYPES.contains(String.valueOf(name)))
        throw invalid("there is no type " + Json.write(name));
    }
    types.removeIf(
        type ->
            !names.contains(type)
                && !(type.equals("integer") && names.contains("number"))
                && !(type.equals("null") && nullable));
  }

  // A property that one side does not name is an additional one there.
  private void addProperties(Map<?, ?> more, @Nullable Object additional) {
    properties.replaceAll(
        (name, schema) -> both(schema, more.containsKey(name) ? more.get(name) : additional));
    more.forEach(
        (name, schema) ->
            properties.putIfAbsent(name.toString(), both(schema("additionalProperties"), schema)));
  }

  private void merge(String key, @Nullable Object value) {
    Object known = keys.get(key);
    if (value == null || value.equals(known)) return;
    if (known != null && UNMERGEABLE.contains(key))
      throw unsupported("two of " + key + " for one value");
    keys.put(
        key,
        known == null
            ? value
            : switch (key) {
              case "enum" ->
                  list(key).stream()
                      .filter(new HashSet<>((List<?>) typed(key, value, List.class))::contains)
                      .toList();
              case "required", PATTERNS, UNLIKE, KEYED ->
                  Stream.concat(
                          list(key).stream(), ((List<?>) typed(key, value, List.class)).stream())
                      .distinct()
                      .toList();
              case "anyOf" ->
                  list(key).stream().map(option -> both(Map.of("anyOf", value), option)).toList();
              case "items", "additionalProperties", "propertyNames" -> both(known, value);
              default ->
                  exactly(key, known).compareTo(exactly(key, value)) < 0
                          == key.matches("min.*|.*Minimum")
                      ? value
                      : known;
            });
  }

  private @Nullable Object resolve(String reference) {
    if (references.incrementAndGet() > MAX_REFERENCES)
      throw invalid(reference + " leads back to itself");
    if (!reference.equals("#") && !reference.startsWith("#/"))
      throw unsupported("the $ref '" + reference + "', which is no path within it");
    Object found = root;
    for (String step : Stream.of(reference.split("/", -1)).skip(1).toList()) {
      String name =
          (step.matches("([^%]|%\\p{XDigit}{2}){0,200}")
                  ? URLDecoder.decode(step.replace("+", "%2B"), UTF_8)
                  : step)
              .replace("~1", "/")
              .replace("~0", "~");
      found =
          found instanceof Map<?, ?> map
              ? map.get(name)
              : found instanceof List<?> list
                      && name.matches("\\d{1,6}")
                      && Integer.parseInt(name) < list.size()
                  ? list.get(Integer.parseInt(name))
                  : null;
    }
    if (found == null) throw invalid("the $ref '" + reference + "' leads nowhere");
    return found;
  }

  static <T> T typed(String key, @Nullable Object value, Class<T> type) {
    if (!type.isInstance(value)) throw invalid(key + " has the wrong type");
    return type.cast(value);
  }
}
