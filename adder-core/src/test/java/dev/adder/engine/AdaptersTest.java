package dev.adder.engine;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Choice;
import dev.adder.backend.Sampler;
import dev.adder.format.Checkpoint;
import dev.adder.job.JobOutput;
import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AdaptersTest {
  private static final Choice GREEDY = new Choice(0, 0, 1, 0, 0);
  private final Settings settings = Fixtures.quiet().withDevice("cpu").withThreads(2);
  @TempDir Path folder;

  private static String adapter(String name) {
    return Fixtures.ADAPTERS.resolve(name).toString();
  }

  private static Engine open(String model, Settings settings) {
    return new Engine(Checkpoint.open(Fixtures.MODELS.resolve(model)), settings);
  }

  @ParameterizedTest
  @CsvSource({
    "llama3, llama3-plain",
    "llama3.gguf, llama3-plain",
    "llama3, llama3-plain.gguf",
    "llama3.gguf, llama3-plain.gguf",
    "llama3.gguf, llama3-patterned",
    "llama3, llama3-plain/adapter_model.safetensors",
    "gpt2.gguf, gpt2-plain",
    "phi3.gguf, phi3-plain",
    "granite.gguf, granite-plain",
    "gemma3.gguf, gemma3-plain"
  })
  void eitherFormatOfAdapterFitsEitherFormatOfModel(String model, String name) throws IOException {
    assertThat(
            Fixtures.worstError(
                Fixtures.logits(
                    Fixtures.MODELS.resolve(model), settings.withAdapter(adapter(name))),
                Fixtures.logitsIn("../adapters/" + name.replaceFirst("[./].*", "") + ".logits")))
        .isLessThan(1e-4);
  }

  @Test
  void aRowsBitsDoNotDependOnThreadsOrChunks() {
    Settings adapted = settings.withAdapter(adapter("llama3-patterned"));
    try (Engine one = open("llama3", adapted.withThreads(1));
        Engine three = open("llama3", adapted.withThreads(3))) {
      assertThat(
              Fixtures.worstError(
                  Fixtures.logits(one, Fixtures.IDS, 1), Fixtures.logits(three, Fixtures.IDS, 80)))
          .isZero();
    }
  }

  @Test
  void pagesAreSharedOnlyUnderTheSameAdapter() throws IOException {
    try (Engine engine =
        open(
            "llama3",
            settings
                .withAdapter("a", adapter("llama3-plain"))
                .withAdapter("b", adapter("llama3-patterned")))) {
      Map<String, String> logits =
          Map.of(
              "", "llama3", "a", "../adapters/llama3-plain", "b", "../adapters/llama3-patterned");
      for (int cached : new int[] {0, 64}) {
        for (String name : List.of("", "a", "b")) {
          Job job =
              engine.start(
                  Task.plain(Fixtures.IDS, 1, GREEDY, Penalties.NONE), null, engine.adapter(name));
          float[] expected = Fixtures.logitsIn(logits.get(name) + ".logits").getLast();
          assertThat(((JobOutput.Token) job.next(() -> false)).id())
              .isEqualTo(new Sampler().pick(expected, GREEDY, 0));
          assertThat(job.cachedTokens()).as(name).isEqualTo(cached);
        }
      }
      assertFails(Status.NOT_FOUND, "no adapter 'c'", () -> engine.adapter("c"));
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          "use_dora": false       | "use_dora": true             | uses use_dora
          "peft_type": "LORA"     | "peft_type": "IA3"           | not a LoRA adapter
          "init_lora_weights": true | "init_lora_weights": "pissa" | was started with pissa
          "alpha_pattern": {}     | "alpha_pattern": {"(a*)*b": 1} | intricate
          """)
  void anotherMethodIsRefused(String before, String after, String message) throws IOException {
    Path copy =
        Fixtures.copyFolder(
            Fixtures.ADAPTERS.resolve("llama3-plain"), folder.resolve("my adapter"));
    Path config = copy.resolve("adapter_config.json");
    Files.writeString(
        config, "\uFEFF" + Files.readString(config).replace(before, after).replace("\n", "\r\n"));
    assertFails(
        Status.UNSUPPORTED, message, () -> open("llama3", settings.withAdapter(copy.toString())));
  }

  @Test
  void anAdapterThatDoesNotFitIsRefused() {
    Settings plain = settings.withAdapter(adapter("llama3-plain"));
    assertFails(Status.INVALID_ARGUMENT, "made for another model", () -> open("llama2", plain));
    assertFails(
        Status.UNSUPPORTED,
        "none of the layers' projections",
        () -> open("mixtral", settings.withAdapter(adapter("granite-plain"))));
    assertFails(Status.UNSUPPORTED, "write text", () -> open("bert", plain));
    assertFails(Status.UNSUPPORTED, "no exact mode", () -> open("llama3", plain.withExact(true)));
    assertFails(
        Status.UNSUPPORTED,
        "not a LoRA adapter",
        () ->
            open(
                "llama3", settings.withAdapter(Fixtures.MODELS.resolve("llama3.gguf").toString())));
  }
}
