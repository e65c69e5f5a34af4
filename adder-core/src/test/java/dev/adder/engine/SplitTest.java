package dev.adder.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Backend;
import dev.adder.backend.Batch;
import dev.adder.backend.Device;
import dev.adder.backend.Footprint;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.format.Checkpoint;
import dev.adder.model.Architecture;
import dev.adder.model.SyntheticModel;
import dev.adder.program.Program;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Runs;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SplitTest {
  /** The CPU, posing as a card that has room for so many bytes of weights. */
  private record SmallCard(String name, long room, List<Program> loaded) implements Backend {
    SmallCard(long room, List<Program> loaded) {
      this("card", room, loaded);
    }

    Backends.Target target() {
      return new Backends.Target(this, devices().getFirst());
    }

    @Override
    public List<Device> devices() {
      return List.of(new Device(name + ":0", "a small card", null, true));
    }

    @Override
    public boolean isHost() {
      return false;
    }

    @Override
    public Footprint footprint(Program program, Settings settings) {
      return new Footprint(program.weightBytes(), 0);
    }

    @Override
    public MemoryBudget budget(Device device, Settings settings) {
      return new MemoryBudget("card memory", room, 0, settings);
    }

    @Override
    public Runner load(Program program, Device device, Settings settings) {
      if (program.weightBytes() > room) throw Status.OUT_OF_MEMORY.error("The card is full.");
      loaded.add(program);
      var cpu = new CpuBackend();
      return cpu.load(program, cpu.devices().getFirst(), settings);
    }

    Runner take(Program program, Settings settings) {
      return Placement.load(program, List.of(target()), List::of, settings.withContext(64));
    }
  }

  @Test
  void aCardGetsAsMuchOfAModelAsItHoldsAndTheUserIsTold() throws IOException {
    try (Checkpoint checkpoint = Checkpoint.open(Fixtures.MODELS.resolve("gemma3"))) {
      Program program = Architecture.programOf(checkpoint, matrix -> matrix);
      var notices = new ArrayList<String>();
      var card = new SmallCard(program.weightBytes() - 1, new ArrayList<>());
      try (Runner runner =
          card.take(program, Fixtures.quiet().withListener(Fixtures.into(notices)))) {
        var batch = new Batch(runner.capacity());
        batch.add(Fixtures.IDS[0], 0, new int[] {0}, true);
        runner.run(batch);
        float[] logits = new float[program.vocabulary()];
        runner.logits(0, logits);
        assertThat(
                Fixtures.worstError(
                    List.of(logits), Fixtures.expectedLogits("gemma3").subList(0, 1)))
            .isLessThan(0.02);
      }
      assertThat(card.loaded)
          .singleElement()
          .satisfies(
              part ->
                  assertThat(part.attentions().size())
                      .isBetween(1, program.attentions().size() - 1));
      assertThat(notices)
          .anyMatch(
              notice ->
                  notice.startsWith("The model does not fit on card:0")
                      && notice.contains("on the CPU, then"));
    }
  }

  @ParameterizedTest
  @CsvSource({"2, 6, true, 3, 9, 0", "0.7, 0.7, false, 4, 8, 0", "0.3, 0.3, true, 3, 3, 1"})
  void layersFollowTheCardsMemoryAndTheCpuTakesWhatIsLeft(
      double firstShare,
      double lastShare,
      boolean bothNamed,
      int firstLayers,
      int lastLayers,
      int onCpu) {
    try (Checkpoint checkpoint =
        new SyntheticModel("llama", 64, 96, 12, 4, 2, 16, 67, false, 1).checkpoint("F32")) {
      Program program = Architecture.programOf(checkpoint, matrix -> matrix);
      var first =
          new SmallCard("a", (long) (firstShare * program.weightBytes()), new ArrayList<>());
      var last = new SmallCard("b", (long) (lastShare * program.weightBytes()), new ArrayList<>());
      try (Runner runner =
          Placement.load(
              program,
              bothNamed ? List.of(first.target(), last.target()) : List.of(last.target()),
              () -> bothNamed ? List.of() : List.of(first.target()),
              Fixtures.quiet().withThreads(1).withContext(256))) {
        assertThat(runner.description().split("then", -1)).hasSize(2 + onCpu);
        assertThat(
                Fixtures.worstError(
                    Runs.outputs(runner, program, 9, 1, 8), Runs.onReference(program, 9)))
            .isLessThan(1e-4);
      }
      assertThat(Stream.of(first, last).map(card -> card.loaded.getFirst().attentions().size()))
          .containsExactly(firstLayers, lastLayers);
    }
  }

  @Test
  void aCardTooSmallForTheLastLayerRefusesInItsOwnWords() {
    try (Checkpoint checkpoint = Checkpoint.open(Fixtures.MODELS.resolve("gemma3"))) {
      Program program = Architecture.programOf(checkpoint, matrix -> matrix);
      Fixtures.assertFails(
          Status.OUT_OF_MEMORY,
          "The card is full",
          () -> new SmallCard(100, new ArrayList<>()).take(program, Fixtures.quiet()));
    }
  }

  @Test
  void autoGoesOnToTheCpuAfterACardsRefusalAndANamedDeviceDoesNot() {
    var card = new SmallCard(100, new ArrayList<>());
    var target = new Backends.Target(card, card.devices().getFirst());
    var notices = new ArrayList<String>();
    try (Checkpoint checkpoint = Checkpoint.open(Fixtures.MODELS.resolve("gemma3"))) {
      Program program = Architecture.programOf(checkpoint, matrix -> matrix);
      Function<Settings, Runner> load =
          settings ->
              Backends.onFirstThatTakes(
                  target,
                  settings,
                  each -> Placement.load(program, List.of(each), List::of, settings),
                  notices::add);
      try (Runner runner = load.apply(Fixtures.quiet())) {
        assertThat(runner.description()).startsWith("cpu");
      }
      assertThat(notices)
          .singleElement()
          .asString()
          .endsWith("rather than card:0. The card is full.");
      Fixtures.assertFails(
          Status.OUT_OF_MEMORY,
          "The card is full",
          () -> assertThat(load.apply(Fixtures.quiet().withDevice("card"))).isNull());
    }
  }
}
