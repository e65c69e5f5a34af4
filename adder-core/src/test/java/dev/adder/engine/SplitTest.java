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
import dev.adder.program.Program;
import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.Test;

class SplitTest {
  /** The CPU, posing as a card that has room for so many bytes of weights. */
  private record SmallCard(long room, List<Program> loaded) implements Backend {
    @Override
    public String name() {
      return "card";
    }

    @Override
    public List<Device> devices() {
      return List.of(new Device("card:0", "a small card", null, true));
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
      return new Backends.Target(this, devices().getFirst())
          .load(program, settings.withContext(64));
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
                  notice.startsWith(
                      "The model does not fit on card:0, so the CPU runs its first layers"));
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
                  target, settings, each -> each.load(program, settings), notices::add);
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
