package dev.adder.grammar;

import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * {@code oneOf} is the same as {@code anyOf} only where no value that is written fits two branches.
 */
final class Overlap {
  private Overlap() {}

  static void refuse(List<?> branches, Object root) {
    List<Schema> schemas = branches.stream().map(branch -> new Schema(branch, root)).toList();
    for (int i = 0; i < schemas.size(); i++) {
      for (int j = 0; j < schemas.size(); j++) {
        if (i != j && !excludes(schemas.get(i), schemas.get(j), root))
          throw Schema.unsupported(
              "a oneOf whose branches differ in no type, constant or required property (anyOf would"
                  + " do)");
      }
    }
  }

  // Says whether what is written for one schema is sure to fail another.
  private static boolean excludes(Schema written, Schema other, Object root) {
    if (differ(written, other)) return true;
    if (!written.types().equals(Set.of("object")) || written.properties().isEmpty()) return false;
    return other.list("required").stream()
            .anyMatch(
                name ->
                    !written.properties().containsKey(name)
                        && !written.list("required").contains(name))
        || written.list("required").stream()
            .anyMatch(
                name -> {
                  Object theirs =
                      other.properties().getOrDefault(name, other.schema("additionalProperties"));
                  return differ(
                      new Schema(written.properties().getOrDefault(name, true), root),
                      new Schema(theirs, root));
                });
  }

  private static boolean differ(Schema a, Schema b) {
    return Collections.disjoint(a.types(), b.types())
        || a.has("enum")
            && b.has("enum")
            && Collections.disjoint(new HashSet<>(a.list("enum")), b.list("enum"));
  }
}
