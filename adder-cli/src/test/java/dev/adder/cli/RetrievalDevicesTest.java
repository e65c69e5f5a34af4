package dev.adder.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Adder;
import dev.adder.Model;
import dev.adder.engine.Backends;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Retrieval;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class RetrievalDevicesTest {
  static Stream<Arguments> models() {
    Stream<String> all = Stream.concat(Retrieval.EMBEDDERS.stream(), Retrieval.RERANKERS.stream());
    return Stream.concat(
        all.map(name -> Arguments.of("vulkan", name)),
        Stream.of("xlmr", "modules", "qwen3", "xlmr-reranker", "qwen3-reranker", "judge")
            .map(name -> Arguments.of("cuda", name)));
  }

  @ParameterizedTest
  @MethodSource("models")
  void aGpuGivesWhatThePublishersCodeDoes(String backend, String name) {
    Optional<String> device =
        Backends.all().stream()
            .filter(each -> each.backend().name().equals(backend) && each.device().usable())
            .map(each -> each.device().name())
            .findFirst();
    Assumptions.assumeTrue(device.isPresent(), "skipped: no usable " + backend + " device");
    try (Model model =
        Adder.load(
            Retrieval.FOLDER.resolve(name).toString(),
            Fixtures.quiet().withDevice(device.orElseThrow()))) {
      // CUDA keeps a decoder's keys and values in F16.
      assertThat(Retrieval.error(model, name)).isLessThan(backend.equals("cuda") ? 0.01 : 1e-4);
    }
  }
}
