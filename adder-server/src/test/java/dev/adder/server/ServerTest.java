package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Status;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.job.Occupancy;
import dev.adder.testing.GgufBuilder;
import dev.adder.testing.Retrieval;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * The guards and the error paths, on a toy model. The official clients are tried in
 * src/test/python.
 */
class ServerTest {
  private static final Duration PATIENCE = Duration.ofSeconds(1);
  private static final String CHAT = "/v1/chat/completions";
  private static final String HELLO = "'messages': [{'role': 'user', 'content': 'Hi'}]";
  private static final String ENDLESS =
      "{'prompt': 'Hi', 'max_tokens': 99999, 'n': 2, 'logprobs': 20, 'stream': %s}";

  @TempDir Path folder;
  private Served served;

  @BeforeEach
  void start() throws IOException {
    served =
        new Served(
            Served.KEYED,
            PATIENCE,
            Served.SMALL,
            GgufBuilder.chatModel()
                .put("llama.context_length", 100_000)
                .write(folder.resolve("toy.gguf")));
    served.lease("toy").close();
  }

  @AfterEach
  void stop() {
    served.close();
  }

  private HttpResponse<String> post(String path, String body, String... headers) throws Exception {
    return served.post(path, body, headers);
  }

  @Test
  void aRerankerAndAnEmbeddingModelAreFoundByWhatIsAsked() throws Exception {
    served.close();
    served =
        new Served(
            Served.OPEN,
            PATIENCE,
            Served.SMALL,
            folder.resolve("toy.gguf"),
            Retrieval.FOLDER.resolve("judge"),
            Retrieval.FOLDER.resolve("nomic"));
    String text = Retrieval.TEXTS.getFirst();
    List<Metadata> results =
        served
            .answer(
                "/rerank",
                "{'query': '%s', 'documents': ['', {'text': '%s'}], 'top_n': 1}"
                    .formatted(Retrieval.QUERY, text))
            .objects("results");
    assertThat(results).extracting(each -> each.get("index")).containsExactly(1L);
    assertThat(results.getFirst().number("logit", 0))
        .isCloseTo(Retrieval.logit("judge", 0), within(5e-5));
    List<Number> vector =
        served
            .answer("/v1/embeddings", "{'input': '%s', 'input_type': 'passage'}".formatted(text))
            .objects("data")
            .getFirst()
            .list("embedding", Number.class);
    assertThat(vector.getFirst().doubleValue())
        .isCloseTo((Double) Retrieval.vector("nomic", "document", 0).getFirst(), within(5e-5));
    assertThat(post("/v1/rerank", "{'query': 'a', 'documents': [1]}").body())
        .contains("documents[0] must be");
    assertThat(served.notices).isEmpty();
  }

  private Socket open(String host, String body) throws IOException {
    var socket = new Socket();
    socket.setReceiveBufferSize(1024);
    socket.connect(
        new InetSocketAddress(
            InetAddress.getLoopbackAddress(), URI.create(served.server.url()).getPort()));
    socket
        .getOutputStream()
        .write(
            ("POST /v1/completions HTTP/1.1\r\nHost: "
                    + host
                    + "\r\nAuthorization: Bearer secret\r\nContent-Length: "
                    + body.length()
                    + "\r\n\r\n"
                    + body.replace('\'', '"'))
                .getBytes(UTF_8));
    return socket;
  }

  private void await(Predicate<Occupancy> condition) throws InterruptedException {
    while (!condition.test(served.pool.held().getFirst().occupancy())) Thread.sleep(5);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
"""
          /v1/chat/completions | { | not valid JSON
          /v1/chat/completions | [] | must be a JSON object
          /v1/chat/completions | {'messages': []} | at least one
          /v1/chat/completions | {'messages': [{'role': 'user', 'content': 3}]} | messages[0].content must be
          /v1/chat/completions | {'messages': [{'role': 'user', 'content': [{'type': 'image_url'}]}]} | image_url
          /v1/chat/completions | {HELLO, 'temperature': NaN} | temperature must be
          /v1/chat/completions | {HELLO, 'n': 1.5} | whole number
          /v1/chat/completions | {HELLO, 'logit_bias': {'262': 1}} | logit_bias
          /v1/chat/completions | {HELLO, 'audio': {}} | audio is not supported
          /v1/chat/completions | {HELLO, 'tool_choice': 'required'} | there is none
          /v1/chat/completions | {HELLO, 'response_format': {'type': 'json_schema', 'json_schema': {'schema': {'not': {'minimum': 1}}}}} | uses not
          /v1/chat/completions | {HELLO, 'grammar': 'root ::= [a]'} | grammar is not supported
          /v1/chat/completions | {HELLO, 'guided_choice': ['a']} | guided_choice is not supported
          /v1/chat/completions | {HELLO, 'guided_regex': 'a'} | guided_regex is not supported
          /v1/chat/completions | {HELLO, 'structured_outputs': {'regex': 'a'}} | structured_outputs.regex is not supported
          /v1/chat/completions | {HELLO, 'guided_json': {'const': 1}, 'json_schema': {'const': 2}} | two different schemas
          /v1/chat/completions | {HELLO, 'prompt_logprobs': 0} | prompt_logprobs is not supported
          /v1/chat/completions | {HELLO, 'mirostat': 2} | mirostat is not supported
          /v1/chat/completions | {HELLO, 'continue_final_message': true} | last message of the assistant
          /v1/chat/completions | {HELLO, 'add_generation_prompt': false} | add_generation_prompt
          /v1/chat/completions | {HELLO, 'seed': 1.5} | whole number
          /v1/chat/completions | {HELLO, 'max_tokens': 0} | max_tokens must be
/v1/completions | {'prompt': [1, 999]} | outside the model
          /v1/completions | {'prompt': 'a', 'suffix': 'b'} | no tokens for filling
          /v1/responses | {'input': 'a', 'previous_response_id': 'resp_1'} | previous_response_id is not found
          /v1/responses | {'input': 'a', 'moderation': {}} | moderation is not supported
          /v1/embeddings | {'input': 'a'} | gives no embeddings
          /v1/messages | {HELLO} | max_tokens is missing
""")
  void aBadRequestIsRefusedByNameInItsProtocolsShape(String path, String body, String message)
      throws Exception {
    HttpResponse<String> response = post(path, body.replace("HELLO", HELLO));
    assertThat(response.statusCode()).isEqualTo(400);
    Metadata answer = Metadata.of("", Json.parse(response.body(), "", Status.INVALID_ARGUMENT));
    assertThat(answer.object("error").text("message")).contains(message);
    assertThat(answer.object("error").text("type")).isEqualTo("invalid_request_error");
    assertThat(answer.has("type")).isEqualTo(path.equals("/v1/messages"));
  }

  private Metadata chat(String fields, String... headers) throws Exception {
    return served.answer(CHAT, "{" + fields + "}", headers);
  }

  private String content(String fields) throws Exception {
    return chat(fields).objects("choices").getFirst().object("message").text("content");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "'guided_json': {'const': 7}",
        "'guided_json': '{\\'const\\': 7}'",
        "'json_schema': {'const': 7}",
        "'structured_outputs': {'json': {'const': 7}, 'regex': null}"
      })
  void otherServersWaysToGiveASchemaAreFollowed(String field) throws Exception {
    assertThat(
            content(
                    HELLO
                        + ", 'max_tokens': -1, 'grammar': '', 'typical_p': 1.0, 'mirostat': 0, "
                        + field)
                .strip())
        .isEqualTo("7");
  }

  @Test
  void aSeedOfMinusOneIsNone() throws Exception {
    String fields = HELLO + ", 'n_predict': 30, 'temperature': 2, 'seed': ";
    assertThat(content(fields + 1)).isEqualTo(content(fields + 1));
    assertThat(content(fields + -1)).isNotEqualTo(content(fields + -1));
  }

  @Test
  void aFinalMessageIsContinuedOnRequest() throws Exception {
    String fields =
        "'max_tokens': 1, 'messages': [{'role': 'user', 'content': 'Hi'}, {'role': 'assistant',"
            + " 'content': 'abc'}]";
    int before =
        chat(HELLO + ", 'max_tokens': 1").object("usage").integer("prompt_tokens", 0, 99, 0);
    assertThat(
            chat(fields + ", 'continue_final_message': true, 'add_generation_prompt': false")
                .object("usage")
                .integer("prompt_tokens", 0, 99, 0))
        .isEqualTo(before + 3);
  }

  @Test
  void aResponseDropsOldTurnsOnlyIfAskedTo() throws Exception {
    String body =
        "{'max_output_tokens': 1, 'input': [{'role': 'user', 'content': '"
            + "x".repeat(100_001)
            + "'}, {'role': 'assistant', 'content': 'a'}, {'role': 'user', 'content': 'Hi'}]";
    assertThat(post("/v1/responses", body + "}").body()).contains("context_length_exceeded");
    assertThat(post("/v1/responses", body + ", 'truncation': 'auto'}").body())
        .containsPattern("\"input_tokens\":\\d{1,2},");
  }

  @Test
  void aFieldThatHasNoEffectIsNamedOnce() throws Exception {
    for (int i = 0; i < 2; i++)
      chat(
          HELLO
              + ", 'max_tokens': 1, 'model': 'a', 'stream': false, 'stream_options': {}, 'user':"
              + " 'u', 'unheard_of': 1");
    served.server.close();
    assertThat(served.notices).singleElement().asString().contains("unheard_of");
  }

  private int cached(String key, String more) throws Exception {
    return chat(HELLO.replace("Hi", "x".repeat(200)) + ", 'max_tokens': 1" + more, "X-Api-Key", key)
        .object("usage")
        .object("prompt_tokens_details")
        .integer("cached_tokens", 0, 999, -1);
  }

  @Test
  void pagesAreSharedOnlyWithinOneKeySaltAndEndUser() throws Exception {
    for (int expected : new int[] {0, 192}) {
      assertThat(cached("other", "")).isEqualTo(expected);
      for (String scope :
          List.of(
              "",
              ", 'cache_salt': 'a'",
              ", 'cache_salt': 'b'",
              ", 'user': 'a'",
              ", 'safety_identifier': 'a'",
              ", 'metadata': {'user_id': 'a'}"))
        assertThat(cached("secret", scope)).as(scope).isEqualTo(expected);
    }
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "Windows lets nobody write to a mapped file")
  void aModelThatIsWrittenOverMakesTheServerUnhealthy() throws Exception {
    HttpRequest health =
        HttpRequest.newBuilder(URI.create(served.server.url() + "/health")).build();
    chat(HELLO + ", 'max_tokens': 1");
    assertThat(served.client.send(health, HttpResponse.BodyHandlers.ofString()).statusCode())
        .isEqualTo(200);
    Files.write(folder.resolve("toy.gguf"), new byte[0]);
    assertThat(served.client.send(health, HttpResponse.BodyHandlers.ofString()).statusCode())
        .isEqualTo(503);
    assertThat(post(CHAT, "{" + HELLO + "}").body()).contains("toy.gguf has changed");
  }

  @Test
  @Timeout(30)
  void aConnectionOutlastsARefusalThatComesBeforeTheBody() throws Exception {
    try (var socket =
        new Socket(InetAddress.getLoopbackAddress(), URI.create(served.server.url()).getPort())) {
      socket
          .getOutputStream()
          .write(
              "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n"
                  .getBytes(UTF_8));
      Thread.sleep(200);
      socket
          .getOutputStream()
          .write(
              "{}GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
                  .getBytes(UTF_8));
      assertThat(new String(socket.getInputStream().readAllBytes(), UTF_8))
          .containsSubsequence("HTTP/1.1 401", "HTTP/1.1 200");
    }
  }

  @Test
  void aMessageOfNoTokensOnlyCachesItsPrompt() throws Exception {
    String body = "{" + HELLO.replace("Hi", "x".repeat(200)) + ", 'max_tokens': 0";
    assertThat(post("/v1/messages", body + "}").body())
        .contains(
            "\"content\":[]",
            "\"stop_reason\":\"max_tokens\"",
            "\"output_tokens\":0",
            "\"cache_read_input_tokens\":0");
    assertThat(post("/v1/messages", body + ", 'stream': true}").body())
        .containsSubsequence(
            "message_start", "\"cache_read_input_tokens\":192", "message_delta", "message_stop")
        .doesNotContain("content_block");
  }

  @Test
  void aMessageThatFillsTheContextSaysSo() throws Exception {
    Path file = GgufBuilder.chatModel().write(folder.resolve("short.gguf"));
    served.close();
    served = new Served(Served.KEYED, PATIENCE, Served.SMALL.withContext(64), file);
    assertThat(
            post("/v1/messages", "{" + HELLO + ", 'max_tokens': 999, 'ignore_eos': true}").body())
        .contains("\"stop_reason\":\"model_context_window_exceeded\"");
  }

  @Test
  void theLimitsHold() throws Exception {
    assertThat(post(CHAT, " ".repeat(Exchange.MAX_BODY_BYTES + 1)).statusCode()).isEqualTo(413);
    assertThat(post(CHAT, "[".repeat(100_000)).statusCode()).isEqualTo(400);
    assertThat(post(CHAT, "{" + HELLO.replace("Hi", "x".repeat(100_001)) + "}").body())
        .contains("context_length_exceeded");
    assertThat(
            post(
                    CHAT,
                    "{"
                        + HELLO
                        + ", 'response_format': {'type': 'json_schema', 'schema': {'title': '"
                        + "x".repeat(300_000)
                        + "'}}}")
                .body())
        .contains("The schema is longer");
    assertThat(
            post(
                    CHAT,
                    "\uFEFF{"
                        + HELLO
                        + ", 'max_tokens': 1, 'unheard_of': [], 'model': '../../other.gguf'}")
                .body())
        .contains("\"model\":\"toy\"");
  }

  @Test
  void strangersAreKeptOut() throws Exception {
    String body = "{" + HELLO + ", 'max_tokens': 1}";
    assertThat(post(CHAT, body, "X-Api-Key", "guess").statusCode()).isEqualTo(401);
    assertThat(post(CHAT, body, "Origin", "https://stranger.example").statusCode()).isEqualTo(403);
    assertThat(post(CHAT, body, "Origin", "null").statusCode()).isEqualTo(403);
    assertThat(post(CHAT, body, "Origin", served.server.url()).statusCode()).isEqualTo(200);
    assertThat(
            post(CHAT, body, "Origin", "https://friend.example")
                .headers()
                .firstValue("Access-Control-Allow-Origin"))
        .contains("https://friend.example");
    try (Socket rebound = open("stranger.example", "{}")) {
      assertThat(new String(rebound.getInputStream().readNBytes(12), UTF_8))
          .isEqualTo("HTTP/1.1 403");
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  @Timeout(60)
  void clientsThatLeaveFreeTheirPagesAndTheirPlaces(boolean streams) throws Exception {
    try (Socket first = open("localhost", ENDLESS.formatted(streams));
        Socket second = open("localhost", ENDLESS.formatted(streams))) {
      // A stream that nobody reads soon pauses, and then none waits.
      if (streams)
        assertThat(first.getInputStream().read())
            .isEqualTo(second.getInputStream().read())
            .isEqualTo('H');
      else await(load -> load.waiting() == 2);
      HttpResponse<String> refused = post(CHAT, "{}");
      assertThat(refused.statusCode()).isEqualTo(429);
      assertThat(refused.headers().firstValue("Retry-After")).isPresent();
    }
    await(load -> load.usedPages() + load.running() + load.waiting() == 0);
  }

  @Test
  @Tag("slow")
  @Timeout(120)
  void aClientThatStopsReadingIsLetGo() throws Exception {
    try (Socket deaf = open("localhost", ENDLESS.formatted(true))) {
      await(load -> load.usedPages() > 0);
      await(load -> load.usedPages() == 0);
      // Left to itself, the system would have taken megabytes.
      assertThat(new String(deaf.getInputStream().readAllBytes(), UTF_8))
          .startsWith("HTTP/1.1 200")
          .hasSizeLessThan(300_000);
    }
  }

  @Test
  void stoppingFinishesTheAnswersUnderWay() throws Exception {
    HttpResponse<InputStream> response =
        served.client.send(
            HttpRequest.newBuilder(URI.create(served.server.url() + "/v1/completions"))
                .header("X-Api-Key", "secret")
                .POST(
                    HttpRequest.BodyPublishers.ofString(
                        "{\"prompt\": \"Hi\", \"max_tokens\": 2000, \"stream\": true}"))
                .build(),
            HttpResponse.BodyHandlers.ofInputStream());
    CompletableFuture<Void> closing = CompletableFuture.runAsync(served.server::close);
    assertThat(new String(response.body().readAllBytes(), UTF_8))
        .contains("\"finish_reason\":\"length\"")
        .endsWith("data: [DONE]\n\n");
    closing.join();
  }
}
