package dev.adder.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.model.Architecture;
import dev.adder.model.SyntheticModel;
import dev.adder.program.Program;
import dev.adder.testing.Fixtures;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The expected figures are those worked out by hand from Nanbeige's shape. */
class MachineTest {
  private static Program nanbeige(String format) {
    try (Checkpoint checkpoint = SyntheticModel.named("nanbeige3b").checkpoint(format)) {
      return Architecture.programOf(checkpoint, matrix -> matrix);
    }
  }

  @ParameterizedTest
  @CsvSource({"BF16, 33", "W8_G32, 62", "Q5_G64, 100", "Q4_G64, 124"})
  void theCeilingReadsLoopedWeightsTwice(String format, double expected) {
    Machine laptop = Machine.named("RTX 3070 Ti Laptop", Settings.defaults());
    assertThat(laptop.ceiling(nanbeige(format), 0, 1)).isCloseTo(expected, within(0.5));
    assertThat(laptop.measured()).isFalse();
  }

  @Test
  void loopedWeightsAreTheOnesKeptOnChip() {
    Machine rdu = Machine.named("rdu", Settings.defaults());
    double saved = 2.0 * (520 << 20);
    assertThat(rdu.ceiling(nanbeige("BF16"), 0, 1))
        .isCloseTo(1 / ((2 * 6_808_141_824.0 - saved) / 1600e9 + saved / 62_500e9), within(1e-6));
    assertThat(rdu.footprint(nanbeige("BF16"), Settings.defaults()).pageBytes())
        .isEqualTo(64 * 180_224);
  }

  @Test
  void aVagueNameListsTheTargets() {
    Fixtures.assertFails(
        Status.INVALID_ARGUMENT,
        "h100, laptop-ddr4",
        () -> Machine.named("laptop", Settings.defaults()));
  }
}
