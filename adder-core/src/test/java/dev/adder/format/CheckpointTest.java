package dev.adder.format;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.engine.Engine;
import dev.adder.engine.Sequence;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GgufBuilder;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CheckpointTest {
  @TempDir Path folder;

  private static void load(Path model) {
    try (var engine =
        new Engine(Checkpoint.open(model), Fixtures.quiet().withThreads(1).withMaxMemoryMb(200))) {
      engine.evaluate(new Sequence(), new int[] {0}, 1, 0, () -> false, _ -> {});
    }
  }

  private Path copyOfNanbeige() throws IOException {
    return Fixtures.copyFolder(Fixtures.MODELS.resolve("nanbeige"), folder.resolve("my model"));
  }

  @ParameterizedTest
  @CsvSource({
    "'<!DOCTYPE html><html>', HTML page",
    "'\uFEFF  <HTML>', HTML page",
    "version https://git-lfs.github.com/spec/v1, git lfs pull",
    "'', is empty"
  })
  void whatAFailedDownloadLeavesIsNamed(String content, String message) throws IOException {
    for (String name : List.of("m.gguf", "m.safetensors", "m.viper")) {
      Path file = Files.writeString(folder.resolve(name), content);
      assertFails(Status.CORRUPT_MODEL, message, () -> load(file));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"llama3.gguf", "llama3/model.safetensors", "viper.viper"})
  void aFileCutAnywhereSaysThatItIsCutShort(String name) throws IOException {
    byte[] whole = Files.readAllBytes(Fixtures.MODELS.resolve(name));
    for (int length = 10; length < whole.length; length += 1 + length / 3) {
      Path file =
          Files.write(folder.resolve(Path.of(name).getFileName()), Arrays.copyOf(whole, length));
      assertFails(Status.CORRUPT_MODEL, "is cut short", () -> load(file));
    }
  }

  @ParameterizedTest
  @CsvSource({"llama3.gguf, 2200", "llama3/model.safetensors, 2100", "viper.viper, 64"})
  void aDamagedHeaderGivesOurOwnErrorOrNone(String name, int headerBytes) throws IOException {
    byte[] whole = Files.readAllBytes(Fixtures.MODELS.resolve(name));
    Files.copy(Fixtures.MODELS.resolve("llama3/config.json"), folder.resolve("config.json"));
    var random = new SplittableRandom(1);
    int refused = 0;
    for (int i = 0; i < 400; i++) {
      byte[] damaged = whole.clone();
      damaged[random.nextInt(headerBytes)] = (byte) (i % 2 == 0 ? random.nextInt() : 0xff);
      try {
        load(Files.write(folder.resolve(Path.of(name).getFileName()), damaged));
      } catch (AdderException expected) {
        refused++;
      }
    }
    assertThat(refused).isGreaterThan(100);
  }

  @ParameterizedTest
  @CsvSource({
    "0, 4611686018427387904, 64, 0, impossible",
    "0, 1, 64, -32, impossible offset",
    "0, 1, 64, 9223372036854775000, impossible offset",
    "12, 1, 64, 0, impossible for Q4_K",
    "0, 2, 64, 0, calls for 1 by 64"
  })
  void absurdShapesAndOffsetsAreRefused(
      int type, long rows, long columns, long offset, String message) throws IOException {
    Path file =
        GgufBuilder.chatModel()
            .declare("output_norm.weight", type, rows, columns, offset)
            .write(folder.resolve("m.gguf"));
    assertFails(Status.CORRUPT_MODEL, message, () -> load(file));
  }

  @Test
  void anUnknownTypeOrArchitectureIsNamed() throws IOException {
    Path type =
        GgufBuilder.chatModel()
            .declare("output.weight", 9, 262, 64, 0)
            .write(folder.resolve("a.gguf"));
    assertFails(Status.UNSUPPORTED, "Q8_1", () -> load(type));
    Path architecture = modelWith("general.architecture", "mamba\n\033[2J");
    assertFails(Status.UNSUPPORTED, "'mamba [2j'", () -> load(architecture));
  }

  private Path modelWith(String key, Object value) throws IOException {
    return GgufBuilder.chatModel().put(key, value).write(folder.resolve(key + ".gguf"));
  }

  @Test
  void theOlderKeyForLinearScalingMeansTheSame() throws IOException {
    var older = Fixtures.logits(modelWith("llama.rope.scale_linear", 4.0), Fixtures.quiet());
    assertThat(older)
        .containsExactlyElementsOf(
            Fixtures.logits(modelWith("llama.rope.scaling.factor", 4.0), Fixtures.quiet()));
    assertThat(older.getLast())
        .isNotEqualTo(Fixtures.logits(modelWith("plain", 0), Fixtures.quiet()).getLast());
  }

  @Test
  void arraysMayNestWithinLimits() throws IOException {
    try (Checkpoint model =
        Checkpoint.open(modelWith("nested", List.of(List.of(1, 2), List.of(List.of("a")))))) {
      assertThat(model.metadata().get("nested"))
          .isEqualTo(List.of(List.of(1L, 2L), List.of(List.of("a"))));
    }
    Object deep = 1;
    for (int depth = 0; depth < 17; depth++) deep = List.of(deep);
    for (Object value : List.of(deep, Collections.nCopies(65_537, List.of(1)))) {
      Path file = modelWith("nested", value);
      assertFails(Status.CORRUPT_MODEL, "nests too many arrays", () -> load(file));
    }
  }

  @Test
  void aMissingShardOrPartIsNamed() throws IOException {
    Path model = copyOfNanbeige();
    Files.delete(model.resolve("model-00002-of-00002.safetensors"));
    assertFails(Status.NOT_FOUND, "model-00002-of-00002.safetensors is missing", () -> load(model));
    Path first =
        Files.copy(
            Fixtures.MODELS.resolve("blocks-00001-of-00002.gguf"),
            folder.resolve("b-00001-of-00002.gguf"));
    assertFails(Status.NOT_FOUND, "b-00002-of-00002.gguf, part 2 of 2", () -> load(first));
  }

  @Test
  void anIndexCannotNameAFileOutsideItsFolder() throws IOException {
    Path model = copyOfNanbeige();
    Files.writeString(
        model.resolve("model.safetensors.index.json"), "{\"weight_map\": {\"a\": \"../other\"}}");
    assertFails(Status.CORRUPT_MODEL, "same folder", () -> load(model));
  }

  @Test
  void aConfigSavedOnWindowsGivesTheSameLogitsFromAnyShard() throws IOException {
    Path config = copyOfNanbeige().resolve("config.json");
    Files.writeString(config, "\uFEFF" + Files.readString(config).replace("\n", "\r\n"));
    List<float[]> logits =
        Fixtures.logits(
            config.resolveSibling("model-00002-of-00002.safetensors"),
            Fixtures.quiet().withDevice("cpu"));
    assertThat(Fixtures.worstError(logits, Fixtures.expectedLogits("nanbeige"))).isLessThan(1e-4);
  }

  @Test
  void aNanbeigeOfAnotherDesignIsRefused() throws IOException {
    Path config = copyOfNanbeige().resolve("config.json");
    Files.writeString(config, Files.readString(config).replace("{", "{\"loop_share_kv\": true,"));
    assertFails(Status.UNSUPPORTED, "loop_share_kv", () -> load(config.getParent()));
  }

  @Test
  void aTensorBeyondTwoGibibytesIsReadToItsEnd() throws IOException {
    int rows = 1 << 20;
    Path file =
        new GgufBuilder().declare("big", 0, rows, 1280, 0).write(folder.resolve("sparse.gguf"));
    try (var out = new RandomAccessFile(file.toFile(), "rw")) {
      out.seek(out.length() + 4L * rows * 1280 - 4);
      out.writeInt(Integer.reverseBytes(Float.floatToIntBits(1.5f)));
    }
    try (Checkpoint checkpoint = Checkpoint.open(file)) {
      assertThat(checkpoint.tensors().get("big").slice(rows - 1, 1).values()).endsWith(0f, 1.5f);
    }
  }
}
