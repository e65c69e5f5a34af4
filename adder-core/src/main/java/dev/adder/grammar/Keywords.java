package dev.adder.grammar;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Refuses the keywords that constrain a value in a way that Adder cannot enforce. As the standard
 * has it, a keyword that no dialect knows is an annotation.
 */
final class Keywords {
  /** Those that need no more than to be merged with any of the same name. */
  static final List<String> PLAIN =
      List.of(
          "enum",
          "anyOf",
          "oneOf",
          "required",
          "additionalProperties",
          "propertyNames",
          "prefixItems",
          "minItems",
          "maxItems",
          "minLength",
          "maxLength",
          "minimum",
          "maximum",
          "multipleOf",
          "minProperties",
          "maxProperties",
          Schema.DISJOINT,
          Schema.PATTERNS,
          Schema.UNLIKE,
          Schema.KEYED);

  private static final List<String> OTHERWISE_ENFORCED =
      List.of(
          "type",
          "const",
          "allOf",
          "properties",
          "items",
          "additionalItems",
          "exclusiveMinimum",
          "exclusiveMaximum",
          "unevaluatedProperties",
          "pattern",
          "format",
          "not",
          "patternProperties",
          "uniqueItems");

  // The standard's, then those of draft 3, and of Ajv and Pydantic.
  private static final List<String> REFUSED =
      List.of(
          "if",
          "dependencies",
          "dependentRequired",
          "dependentSchemas",
          "propertyDependencies",
          "contains",
          "unevaluatedItems",
          "$dynamicRef",
          "$recursiveRef",
          "divisibleBy",
          "disallow",
          "extends",
          "formatMinimum",
          "formatMaximum",
          "formatExclusiveMinimum",
          "formatExclusiveMaximum",
          "patternRequired",
          "prohibited",
          "deepRequired",
          "deepProperties",
          "allRequired",
          "anyRequired",
          "oneRequired",
          "uniqueItemProperties",
          "regexp",
          "exclusiveRange",
          "gt",
          "ge",
          "lt",
          "le");

  private static final Map<String, Object> NEUTRAL =
      Map.of(
          "unevaluatedItems",
          true,
          "dependencies",
          Map.of(),
          "dependentRequired",
          Map.of(),
          "dependentSchemas",
          Map.of());

  private static final Map<String, String> BY_LETTERS =
      Stream.of(PLAIN, OTHERWISE_ENFORCED, REFUSED)
          .flatMap(List::stream)
          .collect(Collectors.toMap(Keywords::letters, name -> name));

  private Keywords() {}

  static void check(Map<?, ?> schema) {
    schema.forEach(
        (key, value) -> {
          String name = key.toString();
          String meant = BY_LETTERS.get(letters(name));
          if (value == null || meant == null) return;
          if (!meant.equals(name))
            throw Schema.invalid(name + " is no keyword, though " + meant + " is");
          if (REFUSED.contains(name) && !value.equals(NEUTRAL.get(name)))
            throw Schema.unsupported(name);
        });
  }

  static boolean constrains(Object name) {
    return BY_LETTERS.containsKey(letters(name.toString())) || name.equals("$ref");
  }

  private static String letters(String name) {
    return name.replace("_", "").replace("-", "").toLowerCase(Locale.ROOT);
  }
}
