package dev.adder.chat;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Status;
import dev.adder.grammar.Rule;
import dev.adder.io.Json;
import dev.adder.io.TextFile;
import dev.adder.testing.Fixtures;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ToolCallsTest {
  private static final LocalDateTime NOW = LocalDateTime.of(2026, 1, 1, 0, 0);
  private static final Map<?, ?> SCHEMA =
      (Map<?, ?>)
          Json.parse(
              """
              {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer", "minimum": 1}, "hours": {"type": "array", "items": {"type": "number"}}}, "required": ["city"]}\
              """,
              "",
              Status.INVALID_ARGUMENT);
  private static final Message.Call FIRST =
      new Message.Call("call_1", "weather", "{\"city\": \"12\", \"days\": 3, \"hours\": [1, 2.5]}");
  private static final Message.Call SECOND =
      new Message.Call("call_2", "weather", "{\"city\": \"Köln \\\"}\\n<b>\"}");

  private static Tools tools(boolean strict) {
    return new Tools(
        List.of(
            new Tools.Tool("weather", "The forecast.", SCHEMA, strict),
            new Tools.Tool("time", "", Map.of("type", "object"), false)),
        false,
        "",
        true);
  }

  private static List<Event> parse(Prompt prompt, String text, int step) {
    var parser = new ReplyParser(prompt);
    var events = new ArrayList<Event>();
    for (int at = 0; at < text.length(); at += step)
      events.addAll(parser.accept(text.substring(at, Math.min(text.length(), at + step)), false));
    events.addAll(parser.accept("", true));
    return events;
  }

  private static String all(List<Event> events, Predicate<Event> wanted) {
    return events.stream().filter(wanted).map(Event::text).collect(Collectors.joining());
  }

  // What a template writes for earlier calls is what its model was taught to write.
  @ParameterizedTest
  @CsvSource({
    "models/nanbeige4.2-3b.chat_template.jinja, xml, XML, <|im_end|>",
    "models/nanbeige4.2-3b.chat_template.jinja, json, HERMES, <|im_end|>",
    "Qwen3.5-4B, , XML, <|im_end|>",
    "Qwen-Qwen3-0.6B, , HERMES, <|im_end|>",
    "Qwen-Qwen2.5-7B-Instruct, , HERMES, <|im_end|>",
    "meta-llama-Llama-3.1-8B-Instruct, , LLAMA, <|eot_id|>",
    "meta-llama-Llama-3.2-3B-Instruct, , LLAMA, <|eot_id|>",
    "mistralai-Mistral-Nemo-Instruct-2407, , MISTRAL, </s>",
    "Mistral-Small-3.2-24B-Instruct-2506, , MISTRAL_NAMED, </s>",
    "ibm-granite-granite-3.3-2B-Instruct, , GRANITE, <|end_of_text|>",
    "google-gemma-2-2b-it, , HERMES, <end_of_turn>",
    "microsoft-Phi-3.5-mini-instruct, , HERMES, <|end|>"
  })
  void callsThatATemplateWritesAreAllowedAndReadBack(
      String template, String callFormat, ToolSyntax syntax, String end) {
    var format =
        new ChatFormat(
            TextFile.read(
                Fixtures.shared(
                    template.contains("/")
                        ? template
                        : "testdata/templates/" + template + ".jinja")),
            Json.object("bos_token", "<s>", "eos_token", "</s>"));
    Map<String, ?> variables =
        callFormat == null ? Map.of() : Map.of("tool_call_format", callFormat);
    List<Message.Call> calls = syntax == ToolSyntax.LLAMA ? List.of(FIRST) : List.of(FIRST, SECOND);
    var messages =
        new ArrayList<>(
            List.of(
                Message.of("system", "Be brief."),
                Message.of("user", "QUESTION"),
                new Message("assistant", "", "", calls, "")));
    calls.forEach(call -> messages.add(Message.result(call.id(), "result of " + call.id())));
    for (boolean strict : new boolean[] {false, true}) {
      var request =
          new ChatRequest(messages, tools(strict), null, variables, Integer.MAX_VALUE, false);
      String rendered = format.render(request, NOW).toString();
      assertThat(format.syntax(request)).isEqualTo(syntax);
      assertThat(rendered).contains("The forecast.", "result of call_1");
      int start = rendered.indexOf(syntax.openings().getFirst(), rendered.indexOf("QUESTION"));
      String written = rendered.substring(start, rendered.indexOf(end, start));
      assertThat(new CallRules(syntax, request.tools(), false).answer(null).matches(written))
          .as(written)
          .isTrue();
      assertThat(
              new CallRules(syntax, request.tools(), false)
                  .answer(null)
                  .matches(written.replace("weather", "whether")))
          .isFalse();
      assertThat(
              new CallRules(syntax, request.tools(), false)
                  .answer(null)
                  .matches(written.replaceFirst("(days\": ?|days>\n)3", "$10")))
          .isEqualTo(!strict);
      for (int step : new int[] {1, 3, 999}) {
        List<Event> events =
            parse(
                new Prompt(new int[0], true, true, request.tools(), syntax, null, 0),
                "\nHm.\n</think>\n\n" + written,
                step);
        assertThat(
                all(events, Event.Reasoning.class::isInstance)
                    + all(events, Event.Content.class::isInstance))
            .isEqualTo("Hm.");
        assertThat(events).filteredOn(Event.Call.class::isInstance).hasSameSizeAs(calls);
        for (Message.Call call : calls)
          assertThat(
                  new Message.Call(
                          "",
                          "",
                          all(
                              events,
                              event ->
                                  event instanceof Event.Arguments part
                                      && part.index() == calls.indexOf(call)))
                      .parsedArguments())
              .isEqualTo(call.parsedArguments());
      }
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "HERMES|' <think>a < b</think> c <tool d '|a < b|'c <tool d '",
        "HERMES|<thin||<thin",
        "HERMES|<think>cut </thi|cut </thi|",
        "HERMES|x <think>y</think>||x <think>y</think>",
        "LLAMA|Use {\"name\": 1}||Use {\"name\": 1}",
        "LLAMA|{\"nam\": 1}||{\"nam\": 1}"
      })
  void textThatOnlyLooksLikeAMarkerIsKept(
      ToolSyntax syntax, String text, String reasoning, String content) {
    for (int step : new int[] {1, 99}) {
      List<Event> events =
          parse(new Prompt(new int[0], true, false, tools(false), syntax, null, 0), text, step);
      assertThat(all(events, Event.Reasoning.class::isInstance))
          .isEqualTo(Objects.requireNonNullElse(reasoning, ""));
      assertThat(all(events, Event.Content.class::isInstance))
          .isEqualTo(Objects.requireNonNullElse(content, ""));
    }
  }

  @Test
  void aSchemaHoldsOnlyAfterTheReasoningThatThePromptOpens() {
    var format = new ChatFormat("{{ messages[-1].content }}<think>\n", Map.of());
    ChatRequest request =
        ChatRequest.of(List.of(Message.of("user", "?")), Map.of("type", "boolean"));
    Rule rule = format.rule(request, format.render(request, NOW));
    assertThat(Stream.of("Well.</think>\n\ntrue", "true", "Well.</think>Yes").map(rule::matches))
        .containsExactly(true, false, false);
  }
}
