package dev.adder.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.backend.Runner;
import dev.adder.format.Checkpoint;
import dev.adder.model.Architecture;
import dev.adder.model.SyntheticModel;
import dev.adder.program.Program;
import dev.adder.testing.Fixtures;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Plans published models for every kind of card, which needs no GPU. */
class PublishedShapesTest {
  // The shared memory is what CUDA's programming guide allows a block on each architecture.
  private static final List<Gpu.Card> CARDS =
      List.of(
          new Gpu.Card("A100", 80, 108, 163 << 10, 0),
          new Gpu.Card("RTX 3050", 86, 20, 99 << 10, 0),
          new Gpu.Card("RTX 3090", 86, 82, 99 << 10, 0),
          new Gpu.Card("RTX 4060", 89, 24, 99 << 10, 0),
          new Gpu.Card("RTX 4090", 89, 128, 99 << 10, 0),
          new Gpu.Card("H100", 90, 132, 227 << 10, 0),
          new Gpu.Card("RTX 5090", 120, 170, 99 << 10, 0));

  static Stream<String> names() {
    return PublishedShapes.names();
  }

  @ParameterizedTest
  @MethodSource("names")
  void everyFormatDecodesInTheMegakernelAndPrefillsOnTheTensorCores(String name) {
    for (String format : PublishedShapes.FORMATS) {
      var layout = new Layout(PublishedShapes.program(name, format));
      assertThat(StepPlan.suits(layout)).as(format).isTrue();
      for (Gpu.Card card : CARDS) {
        assertThat(DecodeShape.of(layout, card, Tuning.fromProperties(), 1))
            .as("%s on the %s", format, card.name())
            .hasValueSatisfying(
                shape -> assertThat(shape.sharedBytes()).isLessThan(card.sharedBytes()));
        assertThat(layout.headKinds())
            .allMatch(
                kind ->
                    kind.flashSharedBytes(kind.flashSpan(card.sharedBytes()))
                        <= card.sharedBytes());
      }
    }
  }

  @Test
  void layersTooWideForTheMegakernelRunStepByStep() {
    var gpu = new FakeGpu(86, 80L << 30);
    Program program;
    try (Checkpoint wide =
        new SyntheticModel("llama", 20_480, 128, 1, 1, 1, 128, 128, true, 1).checkpoint("F16")) {
      program = Architecture.programOf(wide, matrix -> matrix);
    }
    Runner runner = new CudaBackend().load(gpu, program, Fixtures.quiet().withContext(64));
    gpu.otherLaunches = 0;
    GuardsTest.step(runner, 1);
    assertThat(gpu.cooperativeLaunches).isZero();
    assertThat(gpu.otherLaunches).isPositive();
  }
}
