package dev.adder.grammar;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.networknt.schema.InputFormat;
import com.networknt.schema.SchemaRegistry;
import com.networknt.schema.SchemaRegistryConfig;
import com.networknt.schema.SpecificationVersion;
import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.Json;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** An independent validator judges what the rules allow. Schemas here have ' for ". */
class JsonRulesTest {
  private static final SchemaRegistry VALIDATORS =
      SchemaRegistry.withDefaultDialect(
          SpecificationVersion.DRAFT_2020_12,
          builder ->
              builder.schemaRegistryConfig(
                  SchemaRegistryConfig.builder().formatAssertionsEnabled(true).build()));

  private static Rule rule(String schema) {
    return JsonRules.of(Json.parse(schema.replace('\'', '"'), "", Status.INVALID_ARGUMENT));
  }

  // Takes any allowed byte, but likes to close things, so that most texts end.
  private static Optional<String> write(Rule start, SplittableRandom random) {
    var text = new ByteArrayOutputStream();
    for (Rule rule = start; text.size() < 3000; ) {
      Rule now = rule;
      int[] allowed = IntStream.range(0, 256).filter(b -> now.next(b) != null).toArray();
      if (rule.canEnd() && (allowed.length == 0 || random.nextInt(4) == 0)) {
        assertThat(text.toString(UTF_8).getBytes(UTF_8))
            .as("valid UTF-8")
            .isEqualTo(text.toByteArray());
        return Optional.of(text.toString(UTF_8));
      }
      assertThat(allowed).as("what may follow %s", text).isNotEmpty();
      int[] closing = IntStream.of(allowed).filter(b -> "\"]}\\".indexOf(b) >= 0).toArray();
      int[] among = closing.length > 0 && random.nextInt(4) == 0 ? closing : allowed;
      int b = among[random.nextInt(among.length)];
      text.write(b);
      rule = rule.next(b);
    }
    return Optional.empty();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '~',
      quoteCharacter = '`',
      textBlock =
          """
          true ~ [{'a': [1.5e3, null]}, 'é\\n']
          {'type': 'object', 'unevaluatedProperties': false} ~ {}
          {'type': 'object', 'unevaluatedProperties': {'type': 'null'}, 'required': ['a']} ~ {'a': null}
          {'type': 'object', 'allOf': [{'additionalProperties': {'type': 'null'}}], 'unevaluatedProperties': false} ~ {'a': null}
          {'type': 'object', 'allOf': [{'properties': {'a': {'const': 1}}, 'unevaluatedProperties': false}, {'properties': {'b': {}}}]} ~ {'a': 1}
          {'type': 'object', '$ref': '#/$defs/a', 'properties': {'b': {'const': 2}}, 'unevaluatedProperties': false, '$defs': {'a': {'properties': {'a': {'const': 1}}}}} ~ {'a': 1, 'b': 2}
          {'type': 'object', 'anyOf': [{'properties': {'a': {'const': 1}}}, {'required': ['b']}, {}], 'unevaluatedProperties': false} ~ {'a': 1}
          {'type': 'object', 'oneOf': [{'properties': {'a': {'const': 1}}, 'required': ['a']}, {'properties': {'b': {'const': 1}}, 'required': ['b']}], 'unevaluatedProperties': false} ~ {'b': 1}
          {'type': 'array', 'allOf': [{'items': {'type': 'integer'}}, {'prefixItems': [{'minimum': 5}]}], 'maxItems': 2} ~ [5, 1]
          {'type': 'array', 'allOf': [{'prefixItems': [{'minimum': 5}]}, {'items': {'type': 'integer'}}], 'maxItems': 2} ~ [5, 1]
          {'type': 'string', 'format': 'date', 'pattern': '^2023-02'} ~ '2023-02-28'
          {'type': 'string', 'format': 'uuid', 'pattern': '^[a0-]*$', 'x-order': 1, 'examples': [], 'uniqueItems': false} ~ 'a0000000-0000-0000-0000-00000000000a'
          {'type': 'string', 'format': 'uri', 'pattern': '^https://example.org/[a-z]*$'} ~ 'https://example.org/a'
          {'type': 'string', 'format': 'uri'} ~ 'https://a.b.example.info:8443/a%20b?c=d#e'
          {'type': 'string', 'format': 'uri-reference'} ~ '../a.html#b'
          {'type': 'string', 'format': 'hostname'} ~ 'localhost'
          {'type': 'string', 'format': 'ipv6'} ~ '2001:db8::1'
          {'type': 'string', 'format': 'duration'} ~ 'P1Y2M3DT4H5M6S'
          {'type': 'string', 'format': 'date-time'} ~ '2000-02-29T00:00:00.123456789-05:00'
          {'type': 'string', 'format': 'json-pointer'} ~ '/a/0'
          {'anyOf': [{'not': {}}, {'type': 'string'}]} ~ 'a'
          {'not': {'type': ['object', 'array', 'number'], 'description': 'x'}} ~ null
          {'type': 'string', 'pattern': '^(?!^[-+.]*$)[+-]?0*(?:[0-9]{0,3}|(?=[0-9.]{1,6}0*$)[0-9]{0,3}[.][0-9]{0,2}0*$)'} ~ '-123.45'
          {'type': 'string', 'pattern': '^(?![.])(?!.*[.][.])([a-z0-9_+.-]*)[a-z0-9_+-]@([a-z0-9][a-z0-9-]*[.])+[a-z]{2,}$'} ~ 'a.b@c.de'
          {'type': 'string', 'pattern': '^(?=.*[A-Z])(?=.*[0-9])(?!.*(?<=a)b).{4,6}$'} ~ 'ba1Z'
          {'type': 'string', 'pattern': '^(?=.{2,9}$)[a-z]+([.][a-z]+)*$', 'format': 'hostname'} ~ 'a.bc'
          {'type': 'string', 'pattern': '^(a|b$|(^c)+)+d?$'} ~ 'caab'
          {'type': 'string', 'pattern': '^\\\\p{Lu}\\\\P{L}[\\\\p{Script=Han}x]$'} ~ 'É1一'
          {'type': 'string', 'pattern': '(?i)\\\\bok\\\\b.\\\\B[^a-y]', 'maxLength': 6} ~ ' oK- '
          {'type': 'string', 'format': 'includes', 'allOf': [{'pattern': '^a'}, {'pattern': 'b$'}, {'pattern': 'c'}], 'maxLength': 5} ~ 'a.c.b'
          {'type': 'string', 'format': 'regex', 'maxLength': 20} ~ '^[a-z]+(x|yz){2}$'
          {'type': 'object', 'patternProperties': {'^x': {'type': 'null'}, 'y$': {'type': 'boolean'}}, 'additionalProperties': {'const': 1}, 'propertyNames': {'pattern': '^[axy]{1,2}$'}} ~ {'xa': null, 'ay': true, 'a': 1}
          {'type': 'object', 'properties': {'xa': {'type': 'integer'}, 'b': {'const': 2}}, 'required': ['xb'], 'patternProperties': {'^x': {'enum': [1, 'a']}}, 'additionalProperties': false} ~ {'xa': 1, 'b': 2, 'xb': 'a'}
          {'type': 'object', 'additionalProperties': {'type': 'null'}, 'minProperties': 1, 'maxProperties': 2} ~ {'a': null}
          {'type': 'object', 'properties': {'a': {'const': 1}, 'b': {'const': 1}, 'c': {'const': 1}, 'd': {'const': 1}}, 'required': ['c'], 'minProperties': 2, 'maxProperties': 3} ~ {'c': 1, 'd': 1}
          {'type': 'array', 'uniqueItems': true, 'items': {'enum': ['a', 'ab', 'a b', 1, 10, null]}, 'minItems': 5} ~ ['ab', 'a', null, 10, 1]
          {'type': 'array', 'uniqueItems': true, 'items': {'type': 'string', 'pattern': '^[/a]{0,2}$'}} ~ ['a/', '/a', '']
          {'type': 'array', 'uniqueItems': true, 'items': {'type': 'integer', 'minimum': 0, 'maximum': 11}, 'minItems': 12} ~ [1, 11, 10, 0, 2, 3, 4, 5, 6, 7, 8, 9]
          {'type': 'array', 'uniqueItems': true, 'items': {'type': 'object', 'properties': {'a': {'type': 'boolean'}, 'b': {'const': 1}}}, 'minItems': 3} ~ [{}, {'a': true}, {'a': true, 'b': 1}]
          {'type': 'number'} ~ 123456789012345678901234567890.123456789012345678
          {'type': 'number', 'minimum': 0} ~ 6.02e23
          {'type': 'number', 'exclusiveMinimum': 0.3} ~ 12345678901234567.123456789
          {'type': 'integer', 'format': 'uint8'} ~ 255
          {'type': ['integer', 'null'], 'minimum': -17, 'exclusiveMaximum': 230} ~ 229
          {'type': 'number', 'exclusiveMinimum': -0.25, 'maximum': 0.003} ~ -0.2
          {'type': 'number', 'minimum': 99.5, 'multipleOf': 0.25} ~ 100.75
          {'type': 'integer', 'maximum': -1000, 'multipleOf': 7} ~ -1001
          {'type': 'string', 'minLength': 2, 'maxLength': 4} ~ '😀😀😀😀'
          {'type': 'string', 'pattern': '^(ab|c[^a-y]){2,}-?[0-9]*$', 'minLength': 5, 'maxLength': 7} ~ 'abcé-1'
          {'type': 'string', 'pattern': 'x(a*|b)+y|^q', 'maxLength': 6} ~ '.xaby.'
          {'type': 'string', 'pattern': '^[一-龥\\\\d]+\\\\.\\\\s\\\\w{1,2}$'} ~ '一7. a_'
          {'type': 'array', 'items': {'enum': ['a', 'ab', 1, 12, null, {'k': [1]}]}, 'minItems': 2, 'maxItems': 3} ~ ['ab', 1, 12]
          {'type': 'array', 'prefixItems': [{'const': 'é'}, {'type': 'boolean'}], 'items': false, 'minItems': 1} ~ ['é', true]
          {'type': 'array', 'prefixItems': [{'type': 'null'}], 'items': {'type': 'integer'}, 'minItems': 3, 'maxItems': 4} ~ [null, 1, 2]
          {'type': 'object', 'properties': {'a': {'type': 'null'}, 'b': false, 'c': {'const': 1}, 'd': {}}, 'required': ['c', 'e']} ~ { 'c': 1, 'e': [] }
          {'type': 'object', 'additionalProperties': {'type': 'boolean'}, 'propertyNames': {'pattern': '^k.$'}} ~ {'k1': true,'k2': false}
          {'$ref': '#/$defs/n', '$defs': {'n': {'type': 'object', 'properties': {'next': {'anyOf': [{'$ref': '#/$defs/n'}, {'type': 'null'}]}}, 'required': ['next'], 'additionalProperties': false}}} ~ {'next': {'next': null}}
          {'type': 'array', 'items': {'allOf': [{'$ref': '#'}], 'description': 'x'}, 'maxItems': 2} ~ [[], [[]]]
          {'allOf': [{'type': 'object', 'properties': {'a': {'type': 'number', 'minimum': 3}}, 'additionalProperties': false}, {'properties': {'a': {'type': 'integer', 'maximum': 5}, 'b': {}}, 'required': ['a']}]} ~ {'a': 4}
          {'type': 'string', 'enum': ['long one', 'ok', 3], 'maxLength': 3} ~ 'ok'
          {'oneOf': [{'type': 'object', 'properties': {'k': {'const': 'a'}}, 'required': ['k']}, {'type': 'object', 'properties': {'k': {'const': 'b'}}, 'required': ['k']}, {'type': 'null'}]} ~ {'k': 'b'}
          {'type': 'array', 'prefixItems': [{'type': 'string', 'format': 'date-time'}, {'type': 'string', 'format': 'uuid'}, {'type': 'string', 'format': 'ipv4'}, {'type': 'string', 'format': 'duration'}, {'type': 'string', 'format': 'uri'}], 'items': false} ~ ['2024-02-29T23:59:59Z']
          """)
  void whateverIsFinishedValidates(String schema, String example) {
    Rule rule = rule(schema);
    assertThat(rule.matches(example.replace('\'', '"'))).isTrue();
    var validator = VALIDATORS.getSchema(schema.replace('\'', '"'));
    var random = new SplittableRandom(1);
    List<String> texts =
        IntStream.range(0, 150)
            .mapToObj(_ -> write(rule, random))
            .flatMap(Optional::stream)
            .toList();
    assertThat(texts)
        .hasSizeGreaterThan(100)
        .allSatisfy(
            text -> assertThat(validator.validate(text, InputFormat.JSON)).as(text).isEmpty());
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '~',
      quoteCharacter = '`',
      textBlock =
          """
          {'not': {'const': 1}} ~ uses not
          {'minProperties': 2} ~ uses minProperties
          {'type': 'string', 'format': 'credit-card'} ~ the format "credit-card"
          {'type': 'string', 'max_length': 3} ~ though maxLength is
          {'type': 'string', 'format': 'date', 'formatMinimum': '2020-01-01'} ~ uses formatMinimum
          {'type': 'string', 'format': 'date', 'pattern': '^x'} ~ no value can satisfy
          {'type': 'integer', 'format': 'uint8', 'minimum': 256} ~ no value can satisfy
          {'type': 'object', 'required': ['a'], 'unevaluatedProperties': false} ~ no value can satisfy
          {'type': 'object', 'oneOf': [{'properties': {'a': {}}, 'required': ['a']}, {'properties': {'b': {}}}], 'unevaluatedProperties': false} ~ oneOf
          {'oneOf': [{'$ref': '#'}, {'type': 'null'}], 'unevaluatedProperties': false} ~ schema
          {'$ref': '#', 'unevaluatedProperties': false} ~ leads back to itself
          {'type': 'array', 'items': {'$id': 'https://example.org/a', '$ref': '#/$defs/a'}, '$defs': {'a': {}}} ~ nested $id
          {'type': 'array', 'uniqueItems': true, 'items': {'type': 'boolean'}, 'minItems': 3} ~ more values than there are
          {'oneOf': [{'type': 'integer'}, {'type': 'number'}]} ~ oneOf
          {'type': 'text'} ~ no type
          {'$ref': '#'} ~ leads back to itself
          {'anyOf': [{'$ref': '#/$defs/a'}], '$defs': {'a': {'anyOf': [{'$ref': '#'}, {'type': 'null'}]}}} ~ leads back to itself
          {'$ref': 'file:///schema.json'} ~ no path within it
          {'$ref': '#/absent'} ~ leads nowhere
          {'type': 'integer', 'minimum': 2.1, 'maximum': 2.9} ~ no value can satisfy
          {'type': 'string', 'pattern': '^a{5}$', 'maxLength': 4} ~ no value can satisfy
          {'type': 'string', 'pattern': '(?<=ab)c'} ~ look-behind
          {'type': 'string', 'pattern': '((a{99}){99}){99}'} ~ more than 4,096
          {'type': 'string', 'pattern': '(((){9999}){9999}){9999}'} ~ more than 4,096
          {'type': 'string', 'maxLength': 'ten'} ~ wrong type
          """)
  @Timeout(5)
  void whatCannotBeEnforcedIsNamed(String schema, String message) {
    assertThatThrownBy(() -> rule(schema))
        .isInstanceOf(AdderException.class)
        .hasMessageContaining(message);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '~',
      quoteCharacter = '`',
      textBlock =
          """
          JSON ~ [100, 1e2] ~ [100, 1e3]
          JSON ~ [0, -0.0] ~ [0, -0.01]
          JSON ~ ["a/", "a\\/"] ~ ["a/", "a\\/b"]
          JSON ~ [{"a": 1, "b": [null]}, {"b":[null],"a":1.0}] ~ [{"a": 1, "b": [null]}, {"b": 1, "a": [null]}]
          PYTHON ~ [None, null] ~ [None, 'None']
          PYTHON ~ ['a"\\'', "a\\"'"] ~ ['a"', "a'"]
          GEMMA ~ [{a:<|"|>x<|"|>},{<|"|>a<|"|>:<|"|>x<|"|>}] ~ [{a:<|"|>x<|"|>},{x:<|"|>a<|"|>}]
          """)
  void uniqueItemsDifferInValueAndNotInSpelling(Notation notation, String equal, String different) {
    Object schema = Map.of("type", "array", "uniqueItems", true);
    Rule rule = new JsonRules(schema, notation).value(schema);
    assertThat(rule.matches(equal)).isFalse();
    assertThat(rule.matches(different)).isTrue();
  }

  @Test
  void patternsAgreeWithJavasOwn() {
    var random = new SplittableRandom(2);
    for (int round = 0; round < 400; round++) {
      String pattern = "^(?:" + randomPattern(random, 3) + ")$";
      var like =
          new Automaton(List.of(Regex.parse(pattern)), CodePoints.WRITABLE, 0, Integer.MAX_VALUE);
      var unlike =
          new Automaton(List.of(Regex.unlike(pattern)), CodePoints.WRITABLE, 0, Integer.MAX_VALUE);
      for (int i = 0; i < 100; i++) {
        String text =
            random
                .ints(random.nextInt(5), 0, 4)
                .mapToObj(c -> "abA ".substring(c, c + 1))
                .collect(Collectors.joining());
        assertThat(like.matches(text))
            .as("%s on '%s'", pattern, text)
            .isEqualTo(text.matches(pattern))
            .isNotEqualTo(unlike.matches(text));
      }
    }
  }

  private static String randomPattern(SplittableRandom random, int depth) {
    List<String> forms =
        depth == 0
            ? List.of("a", "b", ".", "[^a]", ".*", "\\b", "\\B", "^", "$", "(?<=a)", "(?<![ab])")
            : List.of("##", "###", "(#|#)", "(#.)*", "(#)?", "(?=#)#", "(?!#)#", "(?i:#)");
    return Pattern.compile("#")
        .matcher(forms.get(random.nextInt(forms.size())))
        .replaceAll(_ -> Matcher.quoteReplacement(randomPattern(random, depth - 1)));
  }

  @Test
  void noInvalidInstanceOfTheOfficialSuitePasses() throws IOException {
    String suite = System.getProperty("adder.schemaSuite", "");
    assumeTrue(
        !suite.isEmpty(),
        "skipped: -Dadder.schemaSuite names no copy of the JSON Schema Test Suite");
    var groups = new ArrayList<Map<?, ?>>();
    try (Stream<Path> files = Files.list(Path.of(suite, "tests", "draft2020-12"))) {
      for (Path file : files.filter(Files::isRegularFile).sorted().toList())
        ((List<?>) Json.parse(Files.readString(file), "", Status.INVALID_ARGUMENT))
            .forEach(group -> groups.add((Map<?, ?>) group));
    }
    int accepted = 0;
    int invalid = 0;
    var softly = new SoftAssertions();
    for (Map<?, ?> group : groups) {
      Rule rule;
      try {
        rule = JsonRules.of(group.get("schema"));
      } catch (AdderException refused) {
        continue;
      }
      accepted++;
      String schema = Json.write(group.get("schema"));
      for (Object test : (List<?>) group.get("tests")) {
        if (((Map<?, ?>) test).get("valid").equals(true)) continue;
        invalid++;
        softly
            .assertThat(rule.matches(Json.write(((Map<?, ?>) test).get("data"))))
            .as("%s: %s", schema, test)
            .isFalse();
      }
      // The validator would fetch another dialect, and takes mail only to the domains on its own
      // list.
      if (schema.contains("localhost:1234") || schema.contains("email\"}")) continue;
      var random = new SplittableRandom(1);
      for (int i = 0; i < 100; i++)
        write(rule, random)
            .ifPresent(
                text ->
                    softly
                        .assertThat(VALIDATORS.getSchema(schema).validate(text, InputFormat.JSON))
                        .as("%s: %s", schema, text)
                        .isEmpty());
    }
    System.out.printf(
        "%d of %d schemas accepted, with %d invalid instances%n", accepted, groups.size(), invalid);
    softly.assertAll();
  }

  @Test
  void theListOfTokensAgreesWithAskingAboutEach() {
    List<String> pieces =
        List.of(
            "", "", "{", "{\"", "\"", "a", "a\":", "\":", " ", "1", "12", "1}", "}", "}x",
            "\u00e9");
    var constraint =
        new Constraint(
            new Lexicon(pieces.size(), id -> pieces.get(id).getBytes(UTF_8)),
            Set.of(0),
            rule("{'properties': {'a': {'type': 'integer'}}, 'type': 'object'}"),
            Integer.MAX_VALUE);
    for (String piece : List.of("{\"", "a\":", "12", "1}")) {
      assertThat(constraint.few().orElseThrow())
          .containsExactly(IntStream.range(0, pieces.size()).filter(constraint::allows).toArray())
          .contains(pieces.indexOf(piece))
          .doesNotContain(0, 1, 13);
      constraint.accept(pieces.indexOf(piece));
    }
    assertThat(constraint.isComplete()).isTrue();
  }

  @Test
  void reasoningIsBroughtToAnEndAtItsBudget() {
    List<String> pieces = List.of("", "hm", "</think>");
    var constraint =
        new Constraint(
            new Lexicon(3, id -> pieces.get(id).getBytes(UTF_8)),
            Set.of(0),
            Prose.until("</think>", Rules.ANYTHING),
            2);
    constraint.accept(1);
    assertThat(IntStream.range(0, 3).filter(constraint::allows)).containsExactly(1, 2);
    constraint.accept(1);
    assertThat(IntStream.range(0, 3).filter(constraint::allows)).containsExactly(2);
  }
}
