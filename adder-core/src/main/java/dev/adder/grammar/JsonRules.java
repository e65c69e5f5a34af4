package dev.adder.grammar;

import static dev.adder.grammar.Rules.DONE;
import static dev.adder.grammar.Rules.MOST_READINGS;
import static dev.adder.grammar.Rules.SPACE;
import static dev.adder.grammar.Rules.either;
import static dev.adder.grammar.Rules.optional;
import static dev.adder.grammar.Rules.repeat;
import static dev.adder.grammar.Rules.sequence;
import static dev.adder.grammar.Rules.text;
import static dev.adder.grammar.Rules.words;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.grammar.Rules.Either;
import dev.adder.io.Json;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Turns a JSON Schema into a rule that allows only JSON which it validates. Properties come in the
 * schema's order, and an object that names any gets no others.
 */
public final class JsonRules {
  public static final int MAX_SCHEMA_CHARACTERS = 256 << 10;
  public static final Rule COMMA = sequence(text(","), SPACE);
  public static final Rule COLON = sequence(text(":"), SPACE);

  private static final int MAX_PROPERTIES = 1000;
  private static final int MAX_DEPTH = 200;
  private static final int MAX_WORK = 100_000;
  private static final Rule BARE_KEY =
      Characters.of(
              new Automaton(
                  List.of(Regex.parse("^" + Notation.WORD + "$")),
                  CodePoints.WRITABLE,
                  1,
                  Integer.MAX_VALUE),
              Characters.BARE)
          .orElseThrow();

  /** A property that an object may have. */
  public record Member(String name, Object schema, boolean required) {}

  private final Object root;
  private final Notation notation;
  private final Map<Object, Reference> known = new HashMap<>();
  private final List<Distinct> sets = new ArrayList<>();
  private int depth;
  private int work;

  /** A schema's rule, which others may hold before it is built. */
  private static final class Reference implements Rule {
    @Nullable Rule target = DONE;

    @Override
    public @Nullable Rule next(int b) {
      return target == null ? null : target.next(b);
    }

    @Override
    public boolean canEnd() {
      return false;
    }
  }

  public JsonRules(Object root) {
    this(root, Notation.JSON);
  }

  public JsonRules(Object root, Notation notation) {
    this.root = root;
    this.notation = notation;
    if (Json.write(root).length() > MAX_SCHEMA_CHARACTERS)
      throw Status.INVALID_ARGUMENT.error(
          "The schema is longer than %,d characters, the limit. Shorten it.",
          MAX_SCHEMA_CHARACTERS);
  }

  public static Rule of(Object schema) {
    return new JsonRules(schema).value(schema);
  }

  /** Returns the rule for the root or a schema within it. */
  public Rule value(Object schema) {
    return checked(rule(schema).orElseThrow(JsonRules::impossible));
  }

  private Rule checked(Rule rule) {
    known.values().forEach(reference -> readings(reference, 0));
    if (!sets.stream().allMatch(Distinct::hasEnough))
      throw Schema.invalid("an array with uniqueItems needs more values than there are");
    sets.clear();
    return rule;
  }

  /**
   * Returns the rule for a string that is written without quotes, up to a "<", unless any such will
   * do.
   */
  public Optional<Rule> bareString(Object schema) {
    var parsed = new Schema(schema, root);
    if (parsed.has("enum")) {
      Rule quoted = value(schema);
      List<String> words =
          parsed.list("enum").stream()
              .filter(String.class::isInstance)
              .map(String::valueOf)
              .filter(word -> quoted.matches(notation.write(word)))
              .toList();
      if (words.isEmpty()) throw impossible();
      return Optional.of(words(words));
    }
    refuse(parsed, "a string argument", "anyOf", "oneOf");
    if (!Scalars.constrainsText(parsed)) return Optional.empty();
    return Optional.of(
        Characters.of(
                Scalars.automaton(parsed, CodePoints.WRITABLE.and(CodePoints.of("<").not())),
                Characters.BARE)
            .orElseThrow(JsonRules::impossible));
  }

  /** Returns the rule for the root's properties as the arguments of a call in Python. */
  public Rule keywords() {
    Rule rule = object(arguments(), true).orElseThrow(JsonRules::impossible);
    return checked(rule);
  }

  /** Returns the root's properties. */
  public List<Member> members() {
    Schema arguments = arguments();
    refuse(
        arguments, "the arguments as a whole", "propertyNames", "minProperties", "maxProperties");
    return members(arguments);
  }

  private Schema arguments() {
    var schema = new Schema(root, root);
    refuse(schema, "the arguments as a whole", "anyOf", "oneOf", "enum");
    return schema;
  }

  // Calls that are not written as JSON have less that can be enforced.
  private static void refuse(Schema schema, String where, String... keywords) {
    for (String keyword : keywords) {
      if (schema.has(keyword))
        throw Schema.unsupported(keyword + " for " + where + " in this model's calls");
    }
  }

  /** Returns some of the rules in order, with all that are required. */
  public static Rule inOrder(List<Rule> rules, List<Boolean> required, Rule between) {
    return Members.of(rules, required, 0, Integer.MAX_VALUE, between).orElseThrow();
  }

  private static AdderException impossible() {
    return Schema.invalid("no value can satisfy it");
  }

  private Optional<Rule> rule(@Nullable Object schema) {
    Object key = Objects.requireNonNullElse(schema, "");
    Reference reference = known.get(key);
    if (reference == null) {
      reference = new Reference();
      known.put(key, reference);
      if (++depth > MAX_DEPTH) throw tooComplex();
      spend(5);
      reference.target = build(new Schema(schema, root)).orElse(null);
      depth--;
    }
    return reference.target == null ? Optional.empty() : Optional.of(reference);
  }

  private Optional<Rule> build(Schema schema) {
    Stream<Optional<Rule>> options;
    if (schema.has(Schema.DISJOINT)) {
      if (schema.list(Schema.DISJOINT).size() > MOST_READINGS) throw tooComplex();
      Overlap.refuse(schema.list(Schema.DISJOINT), root);
      return rule(schema.without(Schema.DISJOINT));
    }
    if (schema.has("enum")) return listed(schema);
    if (schema.has("anyOf") || schema.has("oneOf")) {
      String keyword = schema.has("anyOf") ? "anyOf" : "oneOf";
      List<Object> branches =
          schema.list(keyword).stream()
              .map(branch -> Schema.both(schema.without(keyword), branch))
              .toList();
      if (branches.size() > MOST_READINGS) throw tooComplex();
      if (keyword.equals("oneOf")) Overlap.refuse(branches, root);
      options = branches.stream().map(this::rule);
    } else {
      options =
          schema.types().stream()
              .map(
                  type ->
                      switch (type) {
                        case "object" -> object(schema, false);
                        case "array" -> array(schema);
                        case "string" -> string(schema);
                        case "number" -> Scalars.number(schema, false);
                        case "integer" ->
                            schema.types().contains("number")
                                ? Optional.<Rule>empty()
                                : Scalars.number(schema, true);
                        case "boolean" ->
                            Optional.of(
                                either(
                                    words(notation.spellings(true)),
                                    words(notation.spellings(false))));
                        default -> Optional.of(words(notation.spellings(null)));
                      });
    }
    List<Rule> possible = options.flatMap(Optional::stream).toList();
    return possible.isEmpty() ? Optional.empty() : Optional.of(either(possible));
  }

  private Optional<Rule> listed(Schema schema) {
    Object rest = schema.without("enum");
    Optional<Rule> others = rule(rest);
    List<String> values =
        schema.list("enum").stream()
            .flatMap(value -> notation.spellings(value).stream())
            .filter(
                value ->
                    rest.equals(true) || others.filter(rule -> rule.matches(value)).isPresent())
            .toList();
    return values.isEmpty() ? Optional.empty() : Optional.of(words(values));
  }

  private Optional<Rule> string(Schema schema) {
    return notation.string(
        !Scalars.constrainsText(schema), alphabet -> counted(Scalars.automaton(schema, alphabet)));
  }

  private Optional<Rule> object(Schema schema, boolean keywords) {
    boolean bare = keywords || notation == Notation.GEMMA;
    boolean named = schema.has("propertyNames");
    Rule colon = keywords ? text("=") : COLON;
    Optional<Rule> names =
        rule(Schema.both(Map.of("type", "string"), schema.schema("propertyNames")));
    var members = new ArrayList<>(members(schema));
    if (notation == Notation.GEMMA)
      members.sort(Comparator.comparing(Member::name, String.CASE_INSENSITIVE_ORDER));
    var rules = new ArrayList<Rule>();
    var required = new ArrayList<Boolean>();
    for (Member member : members) {
      Rule key =
          bare ? text(notation.bareKey(member.name)) : words(notation.spellings(member.name));
      Optional<Rule> value =
          rule(member.schema)
              .filter(
                  _ ->
                      !named
                          || names
                              .filter(rule -> rule.matches(notation.write(member.name)))
                              .isPresent());
      if (value.isEmpty() && member.required) return Optional.empty();
      value.ifPresent(
          rule -> {
            rules.add(sequence(key, colon, rule));
            required.add(member.required);
          });
    }
    int least = schema.count("minProperties", 0);
    int most = schema.count("maxProperties", Integer.MAX_VALUE);
    return (schema.properties().isEmpty() && rules.isEmpty()
            ? freeMembers(schema, bare, colon, least, most)
            : Members.of(rules, required, least, most, COMMA))
        .map(
            inside ->
                sequence(
                    text(keywords ? "(" : "{"), SPACE, inside, SPACE, text(keywords ? ")" : "}")));
  }

  private Optional<Rule> freeMembers(Schema schema, boolean bare, Rule colon, int least, int most) {
    // A key may come twice, and would then count once.
    if (least > 1) throw Schema.unsupported("minProperties above 1, with no properties named");
    var kinds = new ArrayList<Rule>();
    for (KeyPatterns.Kind kind : keyPatterns(schema).kinds()) {
      Object keys = Schema.both(kind.key(), schema.schema("propertyNames"));
      rule(Schema.both(Map.of("type", "string"), keys))
          .map(key -> bare && keys.equals(true) ? either(BARE_KEY, key) : key)
          .flatMap(
              key ->
                  rule(Schema.both(kind.value(), schema.schema("additionalProperties")))
                      .map(value -> sequence(key, colon, value)))
          .ifPresent(kinds::add);
    }
    int possible = kinds.isEmpty() ? 0 : most;
    return least > possible ? Optional.empty() : Optional.of(list(either(kinds), least, possible));
  }

  private KeyPatterns keyPatterns(Schema schema) {
    return new KeyPatterns(
        schema,
        pattern ->
            counted(new Automaton(List.of(pattern), CodePoints.WRITABLE, 0, Integer.MAX_VALUE)));
  }

  private Automaton counted(Automaton automaton) {
    spend(automaton.size());
    return automaton;
  }

  private List<Member> members(Schema schema) {
    KeyPatterns patterns = keyPatterns(schema);
    var all = new LinkedHashMap<>(schema.properties());
    Set<String> required =
        schema.list("required").stream()
            .map(String::valueOf)
            .collect(Collectors.toCollection(LinkedHashSet::new));
    required.forEach(name -> all.putIfAbsent(name, schema.schema("additionalProperties")));
    if (all.size() > MAX_PROPERTIES)
      throw Schema.unsupported("an object of more than " + MAX_PROPERTIES + " properties");
    return all.entrySet().stream()
        .map(
            each ->
                new Member(
                    each.getKey(),
                    Schema.both(each.getValue(), patterns.valueOf(each.getKey())),
                    required.contains(each.getKey())))
        .toList();
  }

  private Optional<Rule> array(Schema schema) {
    int least = schema.count("minItems", 0);
    int most = schema.count("maxItems", Integer.MAX_VALUE);
    List<?> prefix = schema.list("prefixItems");
    if (prefix.size() > MAX_DEPTH) throw tooComplex();
    List<Rule> first =
        prefix.stream()
            .limit(most)
            .map(this::rule)
            .takeWhile(Optional::isPresent)
            .map(Optional::orElseThrow)
            .toList();
    Optional<Rule> item =
        first.size() < prefix.size() ? Optional.empty() : rule(schema.schema("items"));
    if (least > (item.isEmpty() ? first.size() : most)) return Optional.empty();
    boolean unique = schema.has("uniqueItems") && most > 1;
    if (unique && (!prefix.isEmpty() || least > Distinct.MAX_LEAST))
      throw Schema.unsupported(
          "uniqueItems with prefixItems, or with minItems above " + Distinct.MAX_LEAST);
    Rule inside =
        item.map(
                rule ->
                    unique
                        ? set(rule, least, most)
                        : first.isEmpty()
                            ? list(rule, least, most)
                            : repeat(
                                sequence(COMMA, rule), least - first.size(), most - first.size()))
            .orElse(DONE);
    for (int i = first.size() - 1; i >= 0; i--) {
      inside = sequence(i == 0 ? DONE : COMMA, first.get(i), inside);
      if (i >= least) inside = optional(inside);
    }
    return Optional.of(sequence(text("["), SPACE, inside, SPACE, text("]")));
  }

  private Rule set(Rule item, int least, int most) {
    Distinct items = Distinct.of(item, notation, least, most);
    spend(10 * least);
    sets.add(items);
    return least == 0 ? optional(items) : items;
  }

  /** Returns items with commas between them. */
  public static Rule list(Rule item, int least, int most) {
    Rule some = sequence(item, repeat(sequence(COMMA, item), least - 1, most - 1));
    return most == 0 ? DONE : least == 0 ? optional(some) : some;
  }

  // Counts the ways in which a value can start, which is endless if a schema starts with itself.
  private static int readings(@Nullable Rule rule, int depth) {
    if (depth > MAX_DEPTH) throw Schema.invalid("a $ref leads back to itself");
    if (rule instanceof Reference reference) return readings(reference.target, depth + 1);
    if (!(rule instanceof Either either)) return 1;
    int count = 0;
    for (Rule option : either.options()) {
      count += readings(option, depth + 1);
      if (count > MOST_READINGS) throw tooComplex();
    }
    return count;
  }

  private void spend(int amount) {
    work += amount;
    if (work > MAX_WORK) throw tooComplex();
  }

  private static AdderException tooComplex() {
    return Status.INVALID_ARGUMENT.error(
        "The schema passes the limits of %d levels, %,d parts or %,d choices for one value."
            + " Simplify it.",
        MAX_DEPTH, MAX_WORK / 5, MOST_READINGS);
  }
}
