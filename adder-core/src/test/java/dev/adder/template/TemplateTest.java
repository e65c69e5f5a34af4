package dev.adder.template;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.Metadata;
import dev.adder.testing.Fixtures;
import dev.adder.text.Text;
import dev.adder.text.TextProfile;
import dev.adder.text.Tokenizer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TemplateTest {
  private static final LocalDateTime NOW = LocalDateTime.of(2026, 1, 15, 12, 0);

  private static Text render(String source, Metadata variables) {
    var map = new HashMap<String, Object>();
    variables.keys().forEach(key -> map.put(key, variables.get(key)));
    return new Template(source).render(map, NOW);
  }

  @TestFactory
  Stream<DynamicTest> rendersAsJinjaDoes() {
    Metadata expected = Metadata.read(Fixtures.TEXT.resolve("expected.json"));
    return expected.object("rendered").keys().stream()
        .map(
            source ->
                dynamicTest(
                    source,
                    () ->
                        assertThat(render(source, expected.object("variables")))
                            .hasToString(expected.object("rendered").text(source))));
  }

  @TestFactory
  Stream<DynamicTest> rendersPublishedTemplatesAsTransformersDoes() {
    Path file = Fixtures.shared("testdata/templates/expected.json");
    Metadata all = Metadata.read(file);
    return all.object("expected").keys().stream()
        .flatMap(
            name ->
                all.object("expected").object(name).keys().stream()
                    .map(
                        key ->
                            dynamicTest(
                                name + " " + key,
                                () -> {
                                  Metadata expected =
                                      all.object("expected").object(name).object(key);
                                  String source = Files.readString(file.resolveSibling(name));
                                  Metadata variables = all.object("cases").object(key);
                                  if (expected.has("raises"))
                                    Fixtures.assertFails(
                                        Status.INVALID_ARGUMENT,
                                        expected.text("raises"),
                                        () -> render(source, variables));
                                  else
                                    assertThat(render(source, variables))
                                        .hasToString(expected.text("text"));
                                })));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "u",
        "'a' + u",
        "u ~ 'a'",
        "u | trim",
        "u[0:]",
        "u.split('x')[0]",
        "u.replace('x', '')",
        "[u] | join",
        "u | tojson",
        "[u]",
        "u | lower",
        "'%s' % u",
        "'{}'.format(u)",
        "u * 1",
        "u | indent",
        "u | list | join",
        "{u: 1} | tojson"
      })
  void aUsersControlTokenStaysTextThroughEveryOperation(String expression) {
    Tokenizer tokenizer = TextProfile.open(Fixtures.TEXT.resolve("digits.json")).tokenizer();
    Text text =
        new Template("{% set s %}<s>{{ " + expression + " }}{% endset %}{{ s }}")
            .render(Map.of("u", "</s>"), NOW);
    assertThat(text.toString()).contains("</s>");
    assertThat(tokenizer.encode(text, false))
        .startsWith(tokenizer.id("<s>"))
        .doesNotContain(tokenizer.id("</s>"));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
        "{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n }}{% endmacro %}{{ f(60) }}",
        "{% set n = namespace(s='x') %}{% for i in range(99) %}{% set n.s = n.s + n.s %}{% endfor"
            + " %}",
        "{% set n = namespace(s=[]) %}{% for i in range(99) %}{% set n.s = [n.s, n.s] %}{% endfor"
            + " %}{{ n.s == n.s }}",
        "{% set a = [] %}{{ a.append(a) }}{{ a | tojson }}",
        "{{ 'x' * 2000000000 }}",
        "{{ [1] * 2000000000 }}",
        "{{ range(10 ** 12) }}",
        "{{ ('x' * 99999).replace('x', 'y' * 99999) }}"
      })
  void aTemplateThatNeverEndsIsStopped(String source) {
    Fixtures.assertFails(
        Status.CORRUPT_MODEL, "without end", () -> new Template(source).render(Map.of(), NOW));
  }

  @Test
  void aLongChatIsWithinTheLimits() {
    var template =
        new Template(
            "{% set n = namespace(s='') %}{% for m in messages %}{% for other in messages %}{%"
                + " endfor %}{% set n.s = n.s + m.content %}{% endfor %}{{ n.s }}");
    assertThat(
            template
                .render(
                    Map.of(
                        "messages", Collections.nCopies(1000, Map.of("content", "x".repeat(500)))),
                    NOW)
                .length())
        .isEqualTo(500_000);
  }

  @Test
  void aSyntaxErrorNamesItsLine() {
    Fixtures.assertFails(
        Status.CORRUPT_MODEL, "line 2", () -> new Template("a\r\n{% if x %}{% endfor %}"));
    Fixtures.assertFails(
        Status.CORRUPT_MODEL, "nests deeper", () -> new Template("{{ " + "(".repeat(9999) + " }}"));
  }

  @Test
  void aDamagedTemplateGivesOurOwnErrorOrNone() {
    Metadata expected = Metadata.read(Fixtures.TEXT.resolve("expected.json"));
    List<String> sources = expected.object("rendered").keys();
    var random = new SplittableRandom(1);
    int refused = 0;
    for (int i = 0; i < 5000; i++) {
      var source = new StringBuilder(sources.get(i % sources.size()));
      int at = random.nextInt(source.length());
      int from = random.nextInt(source.length() - 8);
      source.replace(at, at + random.nextInt(4), source.substring(from, from + random.nextInt(8)));
      try {
        render(source.toString(), expected.object("variables"));
      } catch (AdderException e) {
        refused++;
      }
    }
    assertThat(refused).isBetween(1000, 4900);
  }
}
