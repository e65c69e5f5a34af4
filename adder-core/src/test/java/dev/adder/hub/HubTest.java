package dev.adder.hub;

import static dev.adder.testing.Fixtures.assertFails;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Listener;
import dev.adder.Status;
import dev.adder.engine.ModelFinder;
import dev.adder.format.Checkpoint;
import dev.adder.io.ByteReader;
import dev.adder.model.Architecture;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GgufBuilder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HubTest {
  private final FakeHub server = new FakeHub();
  private final Map<String, String> environment = new HashMap<>();
  private final Hub hub = new Hub(environment, new Listener() {});
  private Path repository;

  @BeforeEach
  void pointAtTheFake(@TempDir Path home) {
    environment.putAll(Map.of("HF_HOME", home.toString(), "HF_ENDPOINT", server.address() + "/"));
    repository = home.resolve("hub/models--me--model");
  }

  @AfterEach
  void stop() {
    server.close();
  }

  @Test
  void variablesMeanWhatTheyDoToHuggingFacesOwnClient() {
    assertThat(
            new Environment(Map.of("HF_HOME", "${DATA}/$USER/$UNSET", "DATA", "/d$", "USER", "me"))
                .cache())
        .isEqualTo(Path.of("/d$/me/$UNSET/hub"));
    assertThat(new Environment(Map.of("TRANSFORMERS_OFFLINE", "1")).offline()).isTrue();
    assertThat(new Environment(Map.of("HUGGING_FACE_HUB_TOKEN", "old")).token()).contains("old");
    assertThat(
            new Environment(Map.of("HF_TOKEN", "new", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "True"))
                .token())
        .isEmpty();
  }

  private void publish(String... names) {
    for (String name : names) server.files.put(name, Arrays.copyOf(name.getBytes(UTF_8), 1000));
  }

  @Test
  void anOutlineHasTheHeadersAndLeavesNothing() throws IOException {
    server.files.put(
        "config.json", Files.readAllBytes(Fixtures.MODELS.resolve("qwen3/config.json")));
    server.files.put("tokenizer.json", new byte[1]);
    for (String name : List.of("qwen3/model.safetensors", "qwen3.gguf")) {
      byte[] bytes = Arrays.copyOf(Files.readAllBytes(Fixtures.MODELS.resolve(name)), 3 << 20);
      bytes[1 << 20] = 1;
      server.files.put(name.endsWith("gguf") ? "m-Q8_0.gguf" : "model.safetensors", bytes);
      var seen = new ArrayList<Path>();
      hub.withOutline(
          name.endsWith("gguf") ? "me/model:Q8_0" : "me/model",
          Checkpoint::hasWholeHeader,
          path -> {
            try (Checkpoint outline = Checkpoint.open(path)) {
              outline.files().forEach(file -> seen.add(file.path()));
              assertThat(Architecture.programOf(outline, matrix -> matrix).vocabulary())
                  .isEqualTo(61);
              assertThat(
                      ByteReader.map(seen.getFirst(), outline.mapping())
                          .slice("", 1 << 20, 1)
                          .get(JAVA_BYTE, 0))
                  .isZero();
            }
          });
      assertThat(seen.getFirst()).doesNotExist();
    }
    assertThat(repository).doesNotExist();
  }

  @Test
  void aSentenceTransformersModelComesWithItsPromptsAndModules() {
    String[] needed = {
      "config.json",
      "tokenizer.json",
      "model.safetensors",
      "modules.json",
      "config_sentence_transformers.json",
      "1_Pooling/config.json",
      "2_Dense/config.json",
      "2_Dense/model.safetensors"
    };
    publish(needed);
    publish("2_Dense/pytorch_model.bin", "onnx/config.json");
    assertThat(CachedRepository.files(hub.locate("me/model", false)))
        .containsExactlyInAnyOrder(needed);
  }

  @Test
  void aMirrorMayListOnlyTheBranch() {
    publish("config.json", "tokenizer.json", "model.safetensors");
    server.listed = "main";
    assertThat(CachedRepository.files(hub.locate("me/model", false))).hasSize(3);
  }

  @Test
  void oneFileCanBeFetchedAlone() {
    publish("model.safetensors", "demo.gif");
    HubName name = HubName.of("me/model");
    assertThat(hub.cachedFile(name, "model.safetensors")).isEmpty();
    Path file = hub.pullFile(name, "model.safetensors");
    assertThat(file).hasBinaryContent(server.files.get("model.safetensors"));
    assertThat(hub.cachedFile(name, "model.safetensors")).contains(file);
    assertThat(hub.cachedFile(name, "demo.gif")).isEmpty();
  }

  @Test
  void aModelLandsInTheStandardLayoutAndThenNeedsNoNetwork() {
    publish(
        "config.json",
        "tokenizer.json",
        "model.safetensors",
        "pytorch_model.bin",
        "onnx/model.safetensors");
    Path snapshot = hub.locate("me/model", false);
    assertThat(snapshot).isEqualTo(repository.resolve("snapshots/" + FakeHub.COMMIT));
    assertThat(CachedRepository.files(snapshot))
        .containsExactly("config.json", "model.safetensors", "tokenizer.json");
    assertThat(snapshot.resolve("model.safetensors"))
        .isSymbolicLink()
        .hasSameBinaryContentAs(
            repository.resolve(
                "blobs/" + FakeHub.hash("SHA-256", server.files.get("model.safetensors"))));
    assertThat(repository.resolve("refs/main")).hasContent(FakeHub.COMMIT);
    server.requests.clear();
    assertThat(hub.locate("ME/Model", false)).isEqualTo(snapshot);
    assertThat(server.requests).isEmpty();
  }

  @Test
  void aTokenizerIsFetchedWithoutTheWeights() {
    publish("config.json", "tokenizer.json", "model.safetensors");
    assertThat(CachedRepository.files(hub.locate("me/model", true)))
        .containsExactly("config.json", "tokenizer.json");
    assertThat(hub.locate("me/model", false).resolve("model.safetensors")).exists();
  }

  @Test
  void aQuantisationIsPickedByNameOrElseIsQ4KM() {
    publish(
        "m-Q4_K_M.gguf",
        "m-Q4_K_S.gguf",
        "m-BF16.gguf",
        "m-F16.gguf",
        "mmproj-F16.gguf",
        "q8 files/m-Q8_0-00001-of-00002.gguf",
        "q8 files/m-Q8_0-00002-of-00002.gguf");
    assertThat(hub.locate("me/model:f16", false)).hasFileName("m-F16.gguf");
    assertThat(hub.locate("me/model", false)).hasFileName("m-Q4_K_M.gguf");
    assertThat(hub.locate("me/model:Q8_0", false).resolveSibling("m-Q8_0-00002-of-00002.gguf"))
        .exists();
    assertFails(
        Status.NOT_FOUND,
        "BF16, F16, Q4_K_M, Q4_K_S, Q8_0",
        () -> hub.locate("me/model:Q4_K", false));
  }

  @Test
  void aVisionTowerComesWithAModelAndGoesWithTheLast() {
    publish("m-Q4_K_M.gguf", "m-Q8_0.gguf", "mmproj-F32.gguf", "mmproj-F16.gguf");
    Path folder = hub.pull(HubName.of("me/model")).getParent();
    hub.pull(HubName.of("me/model:Q8_0"));
    hub.remove(HubName.of("me/model:Q4_K_M"));
    assertThat(folder.toFile().list()).containsExactlyInAnyOrder("m-Q8_0.gguf", "mmproj-F16.gguf");
    hub.remove(HubName.of("me/model:Q8_0"));
    assertThat(repository).doesNotExist();
  }

  @Test
  void removingOneQuantisationKeepsTheOthers() {
    publish("m-Q4_K_M.gguf", "m-Q8_0.gguf");
    List.of("me/model", "me/model:Q8_0").forEach(name -> hub.pull(HubName.of(name)));
    hub.remove(HubName.of("me/model:q4_k_m"));
    assertThat(hub.list()).extracting(Hub.Entry::name).containsExactly("me/model:Q8_0");
    assertThat(repository.resolve("blobs").toFile().list()).hasSize(1);
    hub.remove(HubName.of("me/model"));
    assertThat(repository).doesNotExist();
    assertFails(Status.NOT_FOUND, "not downloaded", () -> hub.remove(HubName.of("me/model")));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aBrokenDownloadResumes(boolean serverIgnoresRanges) {
    publish("m.gguf");
    server.ignoresRanges = serverIgnoresRanges;
    server.connectionsToDrop.set(1);
    assertThat(hub.locate("me/model", false)).hasBinaryContent(server.files.get("m.gguf"));
    assertThat(server.requests.getLast()).contains("bytes=500-");
  }

  @Test
  void aWrongChecksumLeavesNothingInTheCache() {
    publish("m.gguf");
    server.corrupts = true;
    assertFails(Status.CORRUPT_MODEL, "checksum", () -> hub.locate("me/model", false));
    assertThat(repository.resolve("blobs")).isEmptyDirectory();
  }

  @Test
  void theTokenGoesToTheHubAndNotToWhereItRedirects() {
    publish("m.gguf");
    environment.put("HF_TOKEN", " secret\n");
    hub.locate("me/model", false);
    assertThat(server.requests)
        .anyMatch(request -> request.startsWith("store"))
        .allMatch(request -> request.startsWith("hub") == request.endsWith("Bearer secret"));
  }

  @Test
  void requestsGoThroughAProxyUnlessTheHostIsExempt() {
    publish("config.json", "tokenizer.json");
    environment.put("HTTP_PROXY", server.address());
    hub.locate("me/model", true);
    assertThat(server.requests).isNotEmpty().allMatch(request -> request.startsWith("hub http://"));
    hub.remove(HubName.of("me/model"));
    environment.put("no_proxy", "other, 127.0.0.1");
    hub.locate("me/model", true);
    assertThat(server.requests.getLast()).startsWith("hub /me/model");
  }

  @Test
  void aListedPathCannotLeaveTheSnapshot() {
    publish("../../escape.gguf", "a/../../escape.gguf", "/escape.gguf");
    assertFails(Status.NOT_FOUND, "no GGUF file", () -> hub.locate("me/model", false));
  }

  @Test
  void eachWayOfNotFindingAModelHasItsRemedy() {
    assertFails(Status.NOT_FOUND, "HF_TOKEN", () -> hub.locate("me/gated", false));
    assertFails(Status.NOT_FOUND, "Check the name", () -> hub.locate("me/other", false));
    server.requests.clear();
    assertFails(Status.NOT_FOUND, "Check the path", () -> hub.locate("models/absent.gguf", false));
    environment.put("HF_HUB_OFFLINE", "1");
    assertFails(Status.NOT_FOUND, "HF_HUB_OFFLINE", () -> hub.locate("me/model", false));
    assertThat(server.requests).isEmpty();
  }

  @Test
  void aGatedRepositorySaysHowToGetIn() {
    publish("m.gguf");
    server.hidesHashes = true;
    assertFails(Status.NOT_FOUND, "is gated. Ask for access", () -> hub.locate("me/model", false));
    assertFails(Status.NOT_FOUND, "set HF_TOKEN", () -> hub.locate("me/model", false));
  }

  @Test
  void objectIdsMayBeSha256() {
    publish("config.json", "tokenizer.json", "model.safetensors");
    server.objectHash = "SHA-256";
    assertThat(CachedRepository.files(hub.locate("me/model", false))).hasSize(3);
  }

  @ParameterizedTest
  @ValueSource(strings = {"eagle3-m", "mtp-m", "MTP/mtp-m", "dflash-m", "dspark-m", "m-mtp"})
  void aDraftHeadIsNotTheModel(String head) {
    publish(head + "-Q4_K_M.gguf", "the-long-named-model-MTP-Q4_K_M.gguf");
    assertThat(hub.locate("me/model", false)).hasFileName("the-long-named-model-MTP-Q4_K_M.gguf");
  }

  @Test
  void aModelThatIsThereTwiceIsFetchedOnce() {
    publish("m-Q8_0.gguf", "m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf");
    Path gguf = hub.locate("me/model:Q8_0", false);
    assertThat(CachedRepository.files(gguf.getParent())).containsExactly("m-Q8_0.gguf");
    publish(
        "config.json",
        "tokenizer.json",
        "model-00001-of-00001.safetensors",
        "model-00001-of-00002.safetensors",
        "model-00002-of-00002.safetensors");
    server.files.put(
        Selection.INDEX,
        "{\"weight_map\": {\"a\": \"model-00001-of-00001.safetensors\"}}".getBytes(UTF_8));
    assertThat(CachedRepository.files(hub.locate("me/model", false)))
        .filteredOn(file -> file.endsWith(".safetensors"))
        .containsExactly("model-00001-of-00001.safetensors");
  }

  @Test
  void removingLeavesOtherProgramsFiles() throws IOException {
    publish("config.json", "tokenizer.json", "model.safetensors", "onnx/model.onnx", "m-Q8_0.gguf");
    Path snapshot = hub.pull(HubName.of("me/model"));
    List.of("onnx/model.onnx", "m-Q8_0.gguf")
        .forEach(file -> hub.pullFile(HubName.of("me/model"), file));
    Path tagged =
        Files.createDirectories(repository.resolve("snapshots/old")).resolve("config.json");
    Files.writeString(tagged, "{}");
    Files.writeString(repository.resolve("refs/v1"), "old");
    hub.remove(HubName.of("me/model"));
    assertThat(CachedRepository.files(snapshot)).containsExactly("m-Q8_0.gguf", "onnx/model.onnx");
    assertThat(repository.resolve("blobs").toFile().list()).hasSize(2);
    assertThat(tagged).exists();
  }

  @Test
  void aModelThatCannotRunIsRefusedBeforeItsWeightsArrive(@TempDir Path folder) throws IOException {
    Hub careful = hub.inspecting(new ModelFinder(true));
    Path sound = GgufBuilder.chatModel().write(folder.resolve("a"));
    Path strange =
        GgufBuilder.chatModel().put("general.architecture", "mamba").write(folder.resolve("b"));
    server.files.putAll(
        Map.of(
            "m-Q8_0.gguf", Files.readAllBytes(sound), "m-Q4_0.gguf", Files.readAllBytes(strange)));
    assertFails(
        Status.UNSUPPORTED,
        "me/model/m-Q4_0.gguf has the architecture 'mamba'",
        () -> careful.locate("me/model:Q4_0", false));
    publish("tokenizer.json");
    server.files.put(
        "model.safetensors",
        Files.readAllBytes(Fixtures.MODELS.resolve("qwen3/model.safetensors")));
    server.files.put("config.json", "{\"model_type\": \"t5\"}".getBytes(UTF_8));
    assertFails(Status.UNSUPPORTED, "'t5'", () -> careful.pull(HubName.of("me/model")));
    assertThat(hub.list()).isEmpty();
    assertThat(careful.locate("me/model:Q8_0", false)).hasSameBinaryContentAs(sound);
  }
}
