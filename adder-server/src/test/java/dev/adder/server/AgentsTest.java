package dev.adder.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.io.Metadata;
import dev.adder.testing.GgufBuilder;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * What agents and editors send. The toy model spells in bytes, so a count of tokens shows what a
 * prompt holds.
 */
class AgentsTest {
  private static final String RESPONSES = "/v1/responses";
  private static final String GREEDY = "'temperature': 0, 'max_output_tokens': 8, ";
  // The token of a quotation mark, which ends any string at once.
  private static final String TERSE =
      "'temperature': 0, 'logit_bias': {'37': 100}, 'tool_choice': 'required',"
          + " 'parallel_tool_calls': false, ";

  private Served served;

  @BeforeEach
  void start(@TempDir Path folder) throws IOException {
    served =
        new Served(
            Served.KEYED,
            Duration.ofSeconds(30),
            Served.SMALL,
            GgufBuilder.chatModel()
                .put("llama.context_length", 8192)
                .rename(0, "<fim_prefix>")
                .rename(2, "<fim_suffix>")
                .rename(260, "<fim_middle>")
                .write(folder.resolve("toy.gguf")));
  }

  @AfterEach
  void stop() {
    served.close();
  }

  private Metadata respond(String fields) throws Exception {
    return served.answer(RESPONSES, "{" + fields + "}");
  }

  private static Object inputTokens(Metadata response) {
    return response.object("usage").get("input_tokens");
  }

  private Object counted(String fields) throws Exception {
    return served.answer("/v1/messages/count_tokens", "{" + fields + "}").get("input_tokens");
  }

  @Test
  void anEarlierResponseOrItsItemStandsForItsText() throws Exception {
    Metadata first =
        respond(
            GREEDY
                + "'logit_bias': {'100': 100}, 'instructions': 'not carried over', 'input': 'Hi'");
    String said = first.objects("output").getFirst().text("id");
    String between =
        GREEDY
            + "'input': [{'role': 'user', 'content': 'Hi'}, %s, {'role': 'user', 'content':"
            + " 'More'}]";
    Metadata whole = respond(between.formatted("{'role': 'assistant', 'content': 'aaaaaaaa'}"));
    for (String fields :
        List.of(
            between.formatted("{'type': 'item_reference', 'id': '" + said + "'}"),
            GREEDY + "'input': 'More', 'previous_response_id': '" + first.text("id") + "'")) {
      Metadata response = respond(fields);
      assertThat(inputTokens(response)).isEqualTo(inputTokens(whole));
      assertThat(response.objects("output").getFirst().get("content"))
          .isEqualTo(whole.objects("output").getFirst().get("content"));
      assertThat(served.post(RESPONSES, "{" + fields + "}", "X-Api-Key", "other").body())
          .contains("_not_found");
    }
  }

  @Test
  void aResponseThatIsNotToBeStoredIsNot() throws Exception {
    String id = respond(GREEDY + "'input': 'Hi', 'store': false").text("id");
    assertThat(
            served.post(RESPONSES, "{'input': 'a', 'previous_response_id': '" + id + "'}").body())
        .contains("previous_response_not_found");
  }

  @Test
  void theStoreForgetsAKeysOldestAndNoOtherKeys() {
    var store = new ResponseStore();
    List<Map<?, ?>> third =
        List.of(Map.of("content", "x".repeat((int) ResponseStore.MOST_CHARACTERS / 3)));
    store.put("quiet", "only", third);
    for (String id : List.of("a", "b", "c")) store.put("busy", id, third);
    assertThat(Stream.of("a", "b", "c").filter(id -> store.conversation("busy", id).isPresent()))
        .containsExactly("b", "c");
    assertThat(store.conversation("quiet", "only")).isPresent();
  }

  @Test
  void aCustomToolInANamespaceIsCalledAndAnswered() throws Exception {
    String tools =
        "'tools': [{'type': 'namespace', 'name': 'files', 'tools': [{'type': 'custom', 'name':"
            + " 'patch'}]}], ";
    Metadata first = respond(TERSE + tools + "'input': 'Hi'");
    Metadata call = first.objects("output").getLast();
    assertThat(List.of("type", "namespace", "name", "input"))
        .map(call::text)
        .containsExactly("custom_tool_call", "files", "patch", "");
    String next =
        GREEDY
            + tools
            + "'previous_response_id': '%s', 'input': [{'type': 'custom_tool_call_output',"
            + " 'call_id': '%s', 'output': '%s'}]";
    assertThat(
            (Long)
                inputTokens(
                    respond(next.formatted(first.text("id"), call.text("call_id"), "abcd"))))
        .isEqualTo(
            (Long) inputTokens(respond(next.formatted(first.text("id"), call.text("call_id"), "a")))
                + 3);
    assertThat(
            served.post(RESPONSES, "{" + TERSE + tools + "'input': 'Hi', 'stream': true}").body())
        .containsSubsequence(
            "output_item.added",
            "custom_tool_call_input.delta",
            "custom_tool_call_input.done",
            "response.completed")
        .doesNotContain("function_call");
  }

  @Test
  void aHostedToolIsLeftOutAndTheLogSaysSo() throws Exception {
    assertThat(inputTokens(respond(GREEDY + "'input': 'Hi', 'tools': [{'type': 'web_search'}]")))
        .isEqualTo(inputTokens(respond(GREEDY + "'input': 'Hi'")));
    assertThat(served.notices).singleElement().asString().contains("web_search");
    assertThat(
            served
                .post(
                    RESPONSES,
                    "{'input': 'Hi', 'tools': [{'type': 'web_search'}], 'tool_choice': {'type':"
                        + " 'web_search'}}")
                .statusCode())
        .isEqualTo(400);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          {'type': 'document', 'title': 'T', 'source': {'type': 'text', 'data': 'abc'}} | <document>\\ntitle: T\\nabc\\n</document>
          {'type': 'search_result', 'source': 'S', 'content': [{'type': 'text', 'text': 'abc'}]} | <search_result>\\nsource: S\\nabc\\n</search_result>
          {'type': 'tool_reference', 'tool_name': 'clock'} | The tool clock can be called.
          """)
  void anthropicsBlocksAreShownAsText(String block, String text) throws Exception {
    String message = "'messages': [{'role': 'user', 'content': %s}]";
    assertThat(counted(message.formatted("[" + block + "]")))
        .isEqualTo(counted(message.formatted("'" + text + "'")));
  }

  @Test
  void theClientsOwnToolsAreDescribedToTheModel() throws Exception {
    Metadata call =
        served
            .answer(
                "/v1/messages",
                "{'max_tokens': 200, 'temperature': 0, 'logit_bias': {'37': 100}, 'messages':"
                    + " [{'role': 'user', 'content': 'Hi'}], 'tool_choice': {'type': 'tool',"
                    + " 'name': 'edit', 'disable_parallel_tool_use': true}, 'tools': [{'type':"
                    + " 'bash_20250124', 'name': 'bash'}, {'type': 'text_editor_20250728', 'name':"
                    + " 'edit', 'strict': true}]}")
            .objects("content")
            .getLast();
    assertThat(call.object("input").keys()).contains("command", "path");
  }

  @Test
  void aBillingLineIsLeftOutOfThePrompt() throws Exception {
    String request =
        "{'max_tokens': 1, 'messages': [{'role': 'user', 'content': 'Hi'}], 'system': [{'type':"
            + " 'text', 'text': 'x-anthropic-billing-header: cch=%d;'}, {'type': 'text', 'text': '"
            + "x".repeat(200)
            + "'}]}";
    served.answer("/v1/messages", request.formatted(1));
    assertThat(
            served
                .answer("/v1/messages", request.formatted(2))
                .object("usage")
                .get("cache_read_input_tokens"))
        .isEqualTo(192L);
  }

  private List<?> tokens(String text) throws Exception {
    return served.answer("/tokenize", "{'content': '" + text + "'}").list("tokens");
  }

  @Test
  void everyRouteFillsInTheMiddleWithTheSamePrompt() throws Exception {
    List<?> prompt =
        Stream.of(List.of(1L, 0L), tokens("ab"), List.of(2L), tokens("cd"), List.of(260L))
            .flatMap(List::stream)
            .toList();
    String greedy = "'temperature': 0, 'max_tokens': 6, ";
    String expected =
        served
            .answer("/v1/completions", "{" + greedy + "'prompt': " + prompt + "}")
            .objects("choices")
            .getFirst()
            .text("text");
    assertThat(
            served
                .answer("/v1/completions", "{" + greedy + "'prompt': 'ab', 'suffix': 'cd'}")
                .objects("choices")
                .getFirst()
                .text("text"))
        .isEqualTo(expected);
    assertThat(
            served
                .answer("/infill", "{" + greedy + "'input_prefix': 'ab', 'input_suffix': 'cd'}")
                .text("content"))
        .isEqualTo(expected);
    assertThat(
            served
                .answer(
                    "/api/generate",
                    "{'stream': false, 'options': {'num_predict': 1}, 'prompt': 'ab', 'suffix':"
                        + " 'cd'}")
                .list("context")
                .subList(0, prompt.size()))
        .isEqualTo(prompt);
  }

  @Test
  void anEchoedPromptHasTheProbabilitiesThatWritingItGave() throws Exception {
    Function<Metadata, List<?>> logs =
        answer -> answer.objects("choices").getFirst().object("logprobs").list("token_logprobs");
    List<?> context =
        served
            .answer(
                "/api/generate",
                "{'stream': false, 'prompt': 'Hi', 'options': {'temperature': 0, 'num_predict':"
                    + " 70}}")
            .list("context");
    List<?> written =
        logs.apply(
            served.answer(
                "/v1/completions",
                "{'temperature': 0, 'max_tokens': 70, 'logprobs': 1, 'prompt': "
                    + context.subList(0, context.size() - 70)
                    + "}"));
    List<?> echoed =
        logs.apply(
            served.answer(
                "/v1/completions",
                "{'max_tokens': 0, 'echo': true, 'logprobs': 1, 'prompt': " + context + "}"));
    assertThat(echoed).hasSameSizeAs(context).first().isNull();
    for (int i = 0; i < 70; i++)
      assertThat((Double) echoed.get(context.size() - 70 + i))
          .isCloseTo((Double) written.get(i), within(1e-4));
  }
}
