package dev.adder.chat;

import static dev.adder.chat.ChatParsers.parse;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Status;
import dev.adder.engine.Spans;
import dev.adder.grammar.Notation;
import dev.adder.grammar.Rule;
import dev.adder.io.Json;
import dev.adder.io.TextFile;
import dev.adder.testing.Fixtures;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.function.IntPredicate;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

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
    "LFM2.5-Instruct, , PYTHON, <|im_end|>",
    "google-gemma-4-31B-it, , GEMMA, <|tool_response>",
    "openai-gpt-oss-120b, , HARMONY, <|call|>",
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
    List<Message.Call> calls = syntax.opensOnlyAtStart() ? List.of(FIRST) : List.of(FIRST, SECOND);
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
                  .matches(written.replaceFirst("(days\": ?|days>\n|days[=:])3", "$10")))
          .isEqualTo(!strict);
      for (int step : new int[] {1, 3, 999}) {
        List<Event> events =
            parse(
                new Prompt(
                    new int[0],
                    true,
                    true,
                    request.tools(),
                    syntax,
                    ThoughtSyntax.TAGS,
                    null,
                    false,
                    0,
                    Spans.NONE),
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
          parse(
              new Prompt(
                  new int[0],
                  true,
                  false,
                  tools(false),
                  syntax,
                  ThoughtSyntax.TAGS,
                  null,
                  false,
                  0,
                  Spans.NONE),
              text,
              step);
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
        new ChatRequest(
            List.of(Message.of("user", "?")),
            Tools.NONE,
            Map.of("type", "boolean"),
            Map.of(),
            Integer.MAX_VALUE,
            false);
    Rule rule = format.rule(request, format.render(request, NOW));
    assertThat(Stream.of("Well.</think>\n\ntrue", "true", "Well.</think>Yes").map(rule::matches))
        .containsExactly(true, false, false);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "mistralai-Mistral-Nemo-Instruct-2407",
        "Mistral-Small-3.2-24B-Instruct-2506",
        "google-gemma-2-2b-it"
      })
  void turnsNeedNotAlternate(String template) {
    var format =
        new ChatFormat(
            TextFile.read(Fixtures.shared("testdata/templates/" + template + ".jinja")),
            Json.object("bos_token", "<s>", "eos_token", "</s>"));
    List<Message> messages =
        List.of(
            Message.of("assistant", "GREETING"),
            Message.of("user", "QUESTION"),
            new Message("assistant", "", "", List.of(FIRST), ""),
            Message.result(FIRST.id(), "RESULT"),
            Message.of("user", "REMARK"));
    assertThat(
            format
                .render(
                    new ChatRequest(
                        messages, tools(false), null, Map.of(), Integer.MAX_VALUE, false),
                    NOW)
                .toString())
        .containsSubsequence("GREETING", "QUESTION", "RESULT", "REMARK");
  }

  private static String shown(ChatFormat format, String parameter) {
    var tool =
        new Tools.Tool(
            "f",
            "",
            Map.of("properties", Map.of("a", Json.parse(parameter, "", Status.INVALID_ARGUMENT))),
            false);
    return format
        .render(
            new ChatRequest(
                List.of(Message.of("user", "?")),
                new Tools(List.of(tool), false, "", true),
                null,
                Map.of(),
                Integer.MAX_VALUE,
                false),
            NOW)
        .toString();
  }

  @Test
  void aTemplateIsGivenSchemasInAFormThatItTakes() {
    assertThat(
            shown(
                shared("openai-gpt-oss-120b"),
                "{\"type\":\"integer\",\"enum\":[1,2],\"default\":1}"))
        .contains("a?: number, // default: 1");
    var oneType =
        new ChatFormat(
            "<tool_call>{% for t in tools %}{{ t.function.name }}{% for p in"
                + " t.function.parameters.properties.values() %}{{ ':' + p.type }}{{ '?' if"
                + " p.nullable }}{% endfor %}{% endfor %}",
            Map.of());
    assertThat(shown(oneType, "{\"type\":[\"string\",\"null\"]}")).endsWith("f:string?");
  }

  private static ChatFormat shared(String template) {
    return new ChatFormat(
        TextFile.read(Fixtures.shared("testdata/templates/" + template + ".jinja")),
        Json.object("bos_token", "<s>"));
  }

  private static Prompt promptOf(ToolSyntax syntax, ThoughtSyntax thoughts) {
    return new Prompt(
        new int[0], true, false, tools(false), syntax, thoughts, null, false, 0, Spans.NONE);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = ';',
      quoteCharacter = '`',
      value = {
        "openai-gpt-oss-120b;<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Use"
            + " to=functions.x;Hm.;Use to=functions.x;",
        "openai-gpt-oss-120b;<|channel|>final<|message|>Yes;;Yes;",
        "openai-gpt-oss-120b;<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary"
            + " to=functions.time <|constrain|>json<|message|>{\"a\":1};Hm.;;{\"a\":1}",
        "openai-gpt-oss-120b;` to=functions.time<|channel|>commentary<|message|>{}`;;;{}",
        "google-gemma-4-31B-it;`<|channel>thought\nHm.\n<channel|>Yes`;Hm.;Yes;",
        "google-gemma-4-31B-it;`<|channel>thought\n"
            + "Hm.<channel|>So:"
            + " <|tool_call>call:time{a:{b:[true,None]},c:<|\"|>\\<|<|\"|>}<tool_call|>`;Hm.;So:;{\"a\":"
            + " {\"b\": [true, null]}, \"c\": \"\\\\<|\"}",
        "LFM2.5-Instruct;<|tool_call_start|>[time(a='it\\'s \"x)\"', b={'c': False},"
            + " d=-1.5)]<|tool_call_end|>;;;{\"a\": \"it's \\\"x)\\\"\", \"b\": {\"c\": false},"
            + " \"d\": -1.5}"
      })
  void eachFamilysAnswersAreAllowedAndTakenApart(
      String template, String text, String reasoning, String content, String arguments) {
    ChatFormat format = shared(template);
    var request =
        new ChatRequest(
            List.of(Message.of("user", "?")),
            tools(false),
            null,
            Map.of("enable_thinking", true),
            Integer.MAX_VALUE,
            false);
    assertThat(format.rule(request, format.render(request, NOW)).matches(text)).isTrue();
    for (int step : new int[] {1, 4, 999}) {
      List<Event> events = parse(promptOf(format.syntax(request), format.thoughts()), text, step);
      assertThat(
              Stream.of(Event.Reasoning.class, Event.Content.class, Event.Arguments.class)
                  .map(kind -> all(events, kind::isInstance)))
          .containsExactlyElementsOf(
              Stream.of(reasoning, content, arguments)
                  .map(part -> Objects.requireNonNullElse(part, ""))
                  .toList());
    }
  }

  @ParameterizedTest
  @CsvSource({
    "PYTHON, true",
    "PYTHON, false",
    "GEMMA, true",
    "GEMMA, false",
    "HARMONY, true",
    "PHI, true"
  })
  void whateverTheRulesAllowIsReadAsJson(ToolSyntax syntax, boolean strict) {
    var random = new SplittableRandom(1);
    var required = new Tools(tools(strict).all(), true, "weather", false);
    String likely = "<|\"|>'\\\n,:=(){}[] a1";
    int complete = 0;
    for (int round = 0; round < 300; round++) {
      var text = new StringBuilder();
      Rule rule = new CallRules(syntax, required, false).answer(null);
      while (!rule.canEnd() && text.length() < 600) {
        int[] allowed = IntStream.range(1, 128).filter(allows(rule)).toArray();
        int[] awkward = likely.chars().filter(allows(rule)).toArray();
        int[] from = awkward.length > 0 && random.nextInt(3) > 0 ? awkward : allowed;
        String piece = Character.toString(from[random.nextInt(from.length)]);
        if (random.nextInt(6) == 0
            && syntax == ToolSyntax.GEMMA
            && rule.after(Notation.GEMMA_QUOTE.getBytes(UTF_8)) != null)
          piece = Notation.GEMMA_QUOTE;
        text.append(piece);
        rule = rule.after(piece.getBytes(UTF_8));
      }
      if (!rule.canEnd()) continue;
      complete++;
      String json =
          all(
              parse(promptOf(syntax, ThoughtSyntax.TAGS), text.toString(), 1 + round % 7),
              Event.Arguments.class::isInstance);
      Object parsed = Json.parse(json, text.toString(), Status.INVALID_ARGUMENT);
      assertThat(parsed).isInstanceOf(Map.class);
      if (strict) assertThat(((Map<?, ?>) parsed).get("city")).as(json).isInstanceOf(String.class);
    }
    assertThat(complete).isGreaterThan(200);
  }

  private static IntPredicate allows(Rule rule) {
    return b -> rule.next(b) != null;
  }

  @Test
  void gptOssGetsEachResultAfterItsCallAndNoEarlierThoughts() {
    var time = new Message.Call("call_2", "time", "{}");
    List<Message> messages =
        List.of(
            Message.of("user", "?"),
            Message.of("assistant", "<think>SECRET</think>Hello."),
            Message.of("user", "!"),
            new Message("assistant", "Looking.", "Hm.", List.of(FIRST, time), ""),
            Message.result("call_2", "noon"),
            Message.result("call_1", "rain"));
    assertThat(
            shared("openai-gpt-oss-120b")
                .render(
                    new ChatRequest(
                        messages, tools(false), null, Map.of(), Integer.MAX_VALUE, false),
                    NOW)
                .toString())
        .containsSubsequence(
            "final<|message|>Hello.",
            "analysis<|message|>Hm.\nLooking.",
            "to=functions.weather",
            "functions.weather to=assistant",
            "rain",
            "to=functions.time",
            "functions.time to=assistant",
            "noon")
        .doesNotContain("SECRET");
  }

  @Test
  void phisToolsAreAFieldOfTheSystemMessage() {
    var format =
        new ChatFormat(
            "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{% if m.tools %}<|tool|>{{"
                + " m.tools }}<|/tool|>{% endif %}{% endfor %}",
            Map.of());
    List<Message> messages =
        List.of(
            Message.of("user", "?"),
            new Message("assistant", "", "", List.of(new Message.Call("1", "time", "{}")), ""),
            Message.result("1", "noon"));
    assertThat(
            format
                .render(
                    new ChatRequest(
                        messages, tools(false), null, Map.of(), Integer.MAX_VALUE, false),
                    NOW)
                .toString())
        .startsWith("<|system|><|tool|>[{")
        .containsSubsequence("The forecast.", "<|/tool|><|user|>?")
        .endsWith(
            "<|assistant|><|tool_call|>[{\"name\": \"time\", \"arguments\":"
                + " {}}]<|/tool_call|><|tool|>noon");
  }
}
