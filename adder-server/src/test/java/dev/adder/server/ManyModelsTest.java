package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.adder.Settings;
import dev.adder.chat.KeepAlive;
import dev.adder.chat.ModelPool;
import dev.adder.chat.Offers;
import dev.adder.io.Digests;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.model.SyntheticModel;
import dev.adder.testing.GgufBuilder;
import dev.adder.testing.Sights;
import java.io.IOException;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Loading on demand, on toy models that lie in a store like Ollama's. */
@Timeout(60)
class ManyModelsTest {
  private static final SyntheticModel SHAPE =
      new SyntheticModel("llama", 128, 384, 3, 4, 2, 32, 262, false, 1);
  private static final String HI =
      "'stream': false, 'messages': [{'role': 'user', 'content': 'Hi'}]";

  @TempDir Path folder;
  private Served served;

  private void store(String name, Map<String, byte[]> layers) throws IOException {
    var listed = new ArrayList<Object>();
    for (Map.Entry<String, byte[]> layer : layers.entrySet()) {
      String digest = HexFormat.of().formatHex(Digests.sha256(layer.getValue()));
      Files.write(
          Files.createDirectories(folder.resolve("ollama/blobs")).resolve("sha256-" + digest),
          layer.getValue());
      listed.add(
          Map.of(
              "mediaType",
              "application/vnd.ollama.image." + layer.getKey(),
              "digest",
              "sha256:" + digest));
    }
    Path manifest =
        folder.resolve("ollama/manifests/registry.ollama.ai/library/" + name.replace(':', '/'));
    Files.createDirectories(manifest.getParent());
    Files.writeString(manifest, Json.write(Map.of("layers", listed)));
  }

  private byte[] toy(String name) throws IOException {
    return Files.readAllBytes(
        GgufBuilder.chatModel(SHAPE).put("general.name", name).write(folder.resolve("toy.gguf")));
  }

  // Each model has 2.5 MB of weights, so two fit.
  @BeforeEach
  void start() throws IOException {
    for (String name : List.of("a", "b", "c")) store(name + ":latest", Map.of("model", toy(name)));
    Settings settings = Served.SMALL.withMaxMemoryMb(10);
    served =
        new Served(
            Served.OPEN,
            Duration.ofSeconds(30),
            new Offers(
                List.of(), Served.downloads(folder), settings, _ -> settings, KeepAlive.USUAL));
  }

  @AfterEach
  void stop() {
    served.close();
  }

  @Test
  void aModelFindsTheTowerInItsManifest() throws Exception {
    store(
        "eyes:latest",
        Map.of(
            "model",
            Files.readAllBytes(Sights.FOLDER.resolve("gemma3.gguf")),
            "projector",
            Files.readAllBytes(Sights.FOLDER.resolve("mmproj-gemma3.gguf"))));
    assertThat(served.get("/v1/models/eyes").flag("sees", false)).isTrue();
    assertThat(served.get("/v1/models/a").flag("sees", true)).isFalse();
  }

  private Metadata chat(String model, String more) throws Exception {
    return served.answer("/api/chat", "{'model': '%s', %s%s}".formatted(model, HI, more));
  }

  private void use(String model) throws Exception {
    chat(model, ", 'options': {'num_predict': 1}");
  }

  @Test
  void theLongestIdleMakesRoom() throws Exception {
    assertThat(served.get("/api/tags").objects("models"))
        .extracting(each -> each.text("name"))
        .containsExactly("a:latest", "b:latest", "c:latest");
    assertThat(served.loaded()).isEmpty();
    for (String model : List.of("a", "B", "a:latest", "c")) use(model);
    assertThat(served.get("/api/ps").objects("models"))
        .extracting(each -> each.text("name"))
        .containsExactly("a:latest", "c:latest");
  }

  @Test
  void aModelInUseStaysAndANewOneWaitsForIt() throws Exception {
    try (var threads = Executors.newVirtualThreadPerTaskExecutor();
        ModelPool.Lease second = served.lease("b")) {
      Future<?> third;
      try (ModelPool.Lease first = served.lease("a")) {
        third =
            threads.submit(
                () -> {
                  use("c");
                  return null;
                });
        assertThatThrownBy(() -> third.get(500, TimeUnit.MILLISECONDS))
            .isInstanceOf(TimeoutException.class);
        assertThat(served.loaded()).containsExactlyInAnyOrder("a:latest", "b:latest");
        assertThat(first.model().context()).isEqualTo(second.model().context());
      }
      third.get();
      assertThat(served.loaded()).containsExactly("b:latest", "c:latest");
    }
  }

  @Test
  void manyClientsOverAllModelsGetTheirAnswers() throws Exception {
    String greedy = ", 'options': {'num_predict': 4, 'temperature': 0}";
    String expected = chat("a", greedy).object("message").text("content");
    try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
      for (Future<Metadata> each :
          threads.invokeAll(
              IntStream.range(0, 60)
                  .<Callable<Metadata>>mapToObj(
                      i ->
                          () ->
                              chat(
                                  "abc".substring(i % 3, i % 3 + 1),
                                  greedy + (i % 7 == 0 ? ", 'keep_alive': 0" : "")))
                  .toList()))
        assertThat(each.get().object("message").text("content")).isEqualTo(expected);
    }
  }

  @Test
  void keepAliveLoadsAndUnloads() throws Exception {
    assertThat(served.answer("/api/generate", "{'model': 'a'}").text("done_reason"))
        .isEqualTo("load");
    assertThat(served.loaded()).containsExactly("a:latest");
    assertThat(served.answer("/api/chat", "{'model': 'a', 'keep_alive': 0}").text("done_reason"))
        .isEqualTo("unload");
    assertThat(served.loaded()).isEmpty();
    chat("b", ", 'keep_alive': '50ms', 'options': {'num_predict': 1}");
    while (served.loadings.stream().noneMatch("Unloaded b:latest, which was idle."::equals))
      Thread.sleep(5);
    assertThat(served.loaded()).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({
    "5m, 300",
    "1h30m, 5400",
    "' 10S ', 10",
    "45, 45",
    "0, 0",
    "1.5h, 5400",
    "-1, 3153600000",
    "-1m, 3153600000"
  })
  void aKeepAliveIsReadAsOllamaWritesIt(String text, long seconds) {
    assertThat(KeepAlive.parse(text)).hasSeconds(seconds);
  }

  @Test
  void aBrokenModelFailsOnlyItsOwnRequests() throws Exception {
    use("a");
    store("cut:latest", Map.of("model", Arrays.copyOf(toy("cut"), 100_000)));
    store("cloud:latest", Map.of());
    assertThat(served.post("/api/chat", "{'model': 'cut', " + HI + "}").body())
        .startsWith("{\"error\":\"")
        .contains("sha256-");
    assertThat(served.post("/api/chat", "{'model': 'cloud', " + HI + "}").body())
        .contains("has no GGUF");
    assertThat(served.get("/v1/models").objects("data")).hasSize(3);
    assertThat(served.loaded()).containsExactly("a:latest");
    assertThat(served.get("/health").text("status")).isEqualTo("ok");
  }

  @Test
  void aManifestsSystemPromptAndParametersHoldUnlessARequestHasItsOwn() throws Exception {
    store(
        "pirate:v2",
        Map.of(
            "model",
            toy("a"),
            "system",
            "Arr".getBytes(UTF_8),
            "params",
            "{\"num_predict\": 3, \"temperature\": 0}".getBytes(UTF_8)));
    Function<Metadata, String> seen =
        answer -> {
          try {
            return served
                .answer("/detokenize", "{'model': 'a', 'tokens': " + answer.list("context") + "}")
                .text("content");
          } catch (Exception e) {
            throw new AssertionError(e);
          }
        };
    String request = "{'model': 'pirate:v2', 'stream': false, 'prompt': 'Hi'";
    Metadata usual = served.answer("/api/generate", request + "}");
    assertThat(seen.apply(usual)).containsSubsequence("sArr", "uHi");
    assertThat(usual.get("eval_count")).isEqualTo(3L);
    Metadata own =
        served.answer(
            "/api/generate", request + ", 'system': 'No', 'options': {'num_predict': 5}}");
    assertThat(seen.apply(own)).contains("sNo").doesNotContain("Arr");
    assertThat(own.get("eval_count")).isEqualTo(5L);
    assertThat(
            served
                .answer("/v1/chat/completions", "{'model': 'pirate:v2', " + HI + "}")
                .object("usage")
                .get("completion_tokens"))
        .isEqualTo(3L);
    assertThat(served.answer("/api/show", "{'model': '', 'name': 'pirate:v2'}").text("system"))
        .isEqualTo("Arr");
    assertThat(served.loaded()).as("one file is loaded once").hasSize(1);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          /api/chat | {'model': '../toy.gguf'} | 404 | is not found
          /api/chat | {'model': 'owner/repo'} | 404 | is not found
          /api/chat | {'model': 'a', 'keep_alive': 'soon'} | 400 | no length of time
          /api/chat | {'model': 'a', 'messages': [{'role': 'user', 'images': ['AA==']}]} | 400 | messages[0].images: The picture is damaged
          /api/generate | {'model': 'a', 'prompt': 'a', 'format': 'yaml'} | 400 | format must be
          /api/generate | {'model': 'a', 'prompt': 'a', 'options': {'mirostat': 2}} | 400 | options.mirostat is not supported
          /api/embed | {'model': 'a', 'input': 'a'} | 400 | gives no embeddings
          /api/pull | {'model': 'owner/repo'} | 403 | --allow-pull
          /api/delete | {} | 404 | never changes
          /api/nothing | {} | 404 | no such route
          """)
  void aBadRequestIsRefusedInOllamasShape(String path, String body, int status, String message)
      throws Exception {
    HttpResponse<String> response = served.post(path, body);
    assertThat(response.statusCode()).isEqualTo(status);
    assertThat(response.body()).startsWith("{\"error\":\"").contains(message);
  }

  @ParameterizedTest
  @CsvSource({
    "vscode-webview://1a2b, 200",
    "app://obsidian.md, 200",
    "tauri://localhost, 200",
    "https://app.example, 403",
    "null, 403",
    "file://, 403"
  })
  void onlyOriginsThatNoWebPageHasAreAdmitted(String origin, int status) throws Exception {
    assertThat(served.post("/api/show", "{'model': 'a'}", "Origin", origin).statusCode())
        .isEqualTo(status);
  }
}
