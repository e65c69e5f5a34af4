package dev.adder.chat;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.engine.Spans;
import dev.adder.grammar.Rule;
import java.time.LocalDateTime;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Answers in the forms that the templates of GLM, MiniMax, Nemotron, DeepSeek, Command R7B and
 * Ministral write for earlier turns.
 */
class OtherSyntaxesTest {
  private static final Map<?, ?> SCHEMA =
      Map.of(
          "type",
          "object",
          "properties",
          new TreeMap<>(
              Map.of("city", Map.of("type", "string"), "days", Map.of("type", "integer"))),
          "required",
          List.of("city"));

  static Stream<Arguments> calls() {
    return Stream.of(
        Arguments.of(
            ToolSyntax.GLM,
            """
            <tool_call>weather
            <arg_key>city</arg_key>
            <arg_value>12</arg_value>
            <arg_key>days</arg_key>
            <arg_value>3</arg_value>
            </tool_call>
            <tool_call>weather<arg_key>city</arg_key><arg_value>a <b>
            </arg_value></tool_call>\
            """),
        Arguments.of(
            ToolSyntax.MINIMAX,
            """
            <minimax:tool_call>
            <invoke name="weather">
            <parameter name="city">12</parameter>
            <parameter name="days">3</parameter>
            </invoke>
            <invoke name="weather">
            <parameter name="city">a <b>
            </parameter>
            </invoke>
            </minimax:tool_call>\
            """),
        Arguments.of(
            ToolSyntax.NEMOTRON,
            """
            <TOOLCALL>[{"name": "weather", "arguments": {"city": "12", "days": 3}}, \
            {"name": "weather", "arguments": {"city": "a <b>\\n"}}]</TOOLCALL>\
            """),
        Arguments.of(
            ToolSyntax.DEEPSEEK,
            """
            <|tool_calls_begin|><|tool_call_begin|>weather<|tool_sep|>{"city": "12", "days": 3}<|tool_call_end|>\
            <|tool_call_begin|>weather<|tool_sep|>{"city": "a <b>\\n"}<|tool_call_end|><|tool_calls_end|>\
            """
                .replace('|', '\uff5c')
                .replace('_', '\u2581')),
        Arguments.of(
            ToolSyntax.COHERE,
            """
            <|START_ACTION|>[
                {"tool_call_id": "0", "tool_name": "weather", "parameters": {"city": "12", "days": 3}},
                {"tool_call_id": "1", "tool_name": "weather", "parameters": {"city": "a <b>\\n"}}
            ]<|END_ACTION|>\
            """));
  }

  @Test
  void aLessonSetsItsToolsApartFromTheFormOfACall() {
    var format =
        new ChatFormat("{% for each in messages %}{{ each.content }}{% endfor %}", Map.of());
    var tools = new Tools(List.of(new Tools.Tool("weather", "", SCHEMA, false)), false, "", true);
    var request =
        new ChatRequest(
            List.of(Message.of("user", "?")), tools, null, Map.of(), Integer.MAX_VALUE, false);
    assertThat(format.render(request, LocalDateTime.MIN).toString())
        .contains(
            """
            }

            To call one, answer exactly in this form, and wait for the result:
            <tool_call>
            """);
  }

  private static Prompt prompt(Tools tools, ToolSyntax syntax, ThoughtSyntax thoughts) {
    return new Prompt(new int[0], true, false, tools, syntax, thoughts, null, false, 0, Spans.NONE);
  }

  private static String all(List<Event> events, Class<?> kind) {
    return events.stream().filter(kind::isInstance).map(Event::text).collect(Collectors.joining());
  }

  @ParameterizedTest
  @MethodSource("calls")
  void callsAreAllowedAndReadInPiecesOfAnySize(ToolSyntax syntax, String answer) {
    assertThat(ToolSyntax.of(answer, Map.of())).contains(syntax);
    for (boolean strict : new boolean[] {false, true}) {
      var tools =
          new Tools(List.of(new Tools.Tool("weather", "", SCHEMA, strict)), false, "", true);
      Rule rule = new CallRules(syntax, tools, false).answer(null);
      assertThat(rule.after(answer.getBytes(UTF_8))).isNotNull().matches(Rule::canEnd);
      assertThat(rule.after(answer.replace("weather", "whether").getBytes(UTF_8))).isNull();
      for (int step : new int[] {1, 7, answer.length()}) {
        List<Event> events =
            ChatParsers.parse(prompt(tools, syntax, ThoughtSyntax.TAGS), answer, step);
        assertThat(events)
            .filteredOn(Event.Call.class::isInstance)
            .containsExactly(new Event.Call(0, "weather"), new Event.Call(1, "weather"));
        assertThat(all(events, Event.Arguments.class))
            .isEqualTo("{\"city\": \"12\", \"days\": 3}{\"city\": \"a <b>\\n\"}");
      }
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "[THINK]Hm.[/THINK]Yes.",
        "<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>Yes.<|END_RESPONSE|>"
      })
  void reasoningIsToldFromContent(String answer) {
    List<Event> events =
        ChatParsers.parse(
            prompt(Tools.NONE, ToolSyntax.HERMES, ThoughtSyntax.of(answer)), answer, 1);
    assertThat(all(events, Event.Reasoning.class)).isEqualTo("Hm.");
    assertThat(all(events, Event.Content.class)).isEqualTo("Yes.");
  }
}
