package dev.adder.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Adder;
import dev.adder.Embedding;
import dev.adder.Model;
import dev.adder.Settings;
import dev.adder.engine.Backends;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Retrieval;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class RetrievalDevicesTest {
  static Stream<Arguments> models() {
    return Stream.concat(Retrieval.EMBEDDERS.stream(), Retrieval.RERANKERS.stream())
        .flatMap(name -> Stream.of(Arguments.of("vulkan", name), Arguments.of("cuda", name)));
  }

  @ParameterizedTest
  @MethodSource("models")
  void aGpuGivesWhatThePublishersCodeDoes(String backend, String name) {
    try (Model model = Adder.load(Retrieval.FOLDER.resolve(name).toString(), on(backend))) {
      // CUDA keeps a decoder's keys and values in F16.
      assertThat(Retrieval.error(model, name))
          .isLessThan(backend.equals("cuda") && name.matches("qwen3.*|judge") ? 0.01 : 1e-4);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"mpnet", "nomic", "xlmr", "modernbert", "gemma", "qwen3", "modules"})
  void cudasTensorCoresEmbedManyTextsAsTheCpuDoes(String name) {
    Settings halves = on("cuda").withQualityLossy(true).withWeights("F16");
    String folder = Retrieval.FOLDER.resolve(name).toString();
    List<String> texts =
        IntStream.range(0, 400)
            .mapToObj(i -> i + " " + Retrieval.TEXTS.get(i % Retrieval.TEXTS.size()))
            .toList();
    try (Model model = Adder.load(folder, halves);
        Model reference = Adder.load(folder, halves.withDevice("cpu").withThreads(2))) {
      List<Embedding> expected = reference.embed(texts);
      // Activations are F16 too, which the fixtures' large weights magnify.
      assertThat(Fixtures.worstError(vectors(model.embed(texts)), vectors(expected)))
          .isLessThan(0.02);
    }
  }

  private static List<float[]> vectors(List<Embedding> all) {
    return all.stream().map(Embedding::vector).toList();
  }

  private static Settings on(String backend) {
    Optional<String> device =
        Backends.all().stream()
            .filter(each -> each.backend().name().equals(backend) && each.device().usable())
            .map(each -> each.device().name())
            .findFirst();
    Assumptions.assumeTrue(device.isPresent(), "skipped: no usable " + backend + " device");
    return Fixtures.quiet().withDevice(device.orElseThrow());
  }
}
