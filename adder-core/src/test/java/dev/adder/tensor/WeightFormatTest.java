package dev.adder.tensor;

import dev.adder.quantise.Rounding;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.format.Checkpoint;
import dev.adder.testing.Fixtures;
import java.lang.foreign.MemorySegment;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class WeightFormatTest {
  @ParameterizedTest
  @EnumSource(
      mode = EnumSource.Mode.MATCH_NONE,
      names = {"F32", ".*_G\\d+"})
  void blocksHaveTheValuesThatLlamaCppGivesThem(WeightFormat format) {
    try (Checkpoint blocks =
        Checkpoint.open(Fixtures.MODELS.resolve("blocks-00001-of-00002.gguf"))) {
      Tensor tensor = blocks.tensors().get(format.name());
      assertThat(tensor.format()).isEqualTo(format);
      for (int row = 0; row < 2; row++) {
        assertThat(tensor.slice(row, 1).values())
            .containsExactly(
                blocks.tensors().get(format + ".values").slice(row, 1).values(), within(0f));
      }
    }
  }

  @ParameterizedTest
  @CsvSource({"Q4_G64, 4", "Q5_G64, 5", "Q6_G64, 6", "W8_G32, 8"})
  void roundingTakesTheNearestLevelOfEachGroup(WeightFormat format, int bits) {
    Tensor original = new SeededWeights(3, 1 << 14).matrix("m", WeightFormat.F32, 1, 4096);
    float[] before = original.values();
    float[] after = Rounding.apply(original, format).values();
    for (int first = 0; first < before.length; first += format.blockWeights()) {
      int[] group = IntStream.range(first, first + format.blockWeights()).toArray();
      double step =
          IntStream.of(group).mapToDouble(i -> Math.abs(before[i])).max().orElseThrow()
              / (1 << bits - 1);
      for (int i : group) {
        boolean beyondLastLevel = Math.abs(before[i]) > step * ((1 << bits - 1) - 1.5);
        assertThat((double) after[i])
            .isCloseTo(before[i], within(step * (beyondLastLevel ? 1.5 : 0.51)));
      }
    }
  }

  @Test
  void aGroupOfZerosStaysZero() {
    Tensor zeros = Tensor.of("z", WeightFormat.F32, 1, 64, MemorySegment.ofArray(new float[64]));
    assertThat(Rounding.apply(zeros, WeightFormat.Q4_G64).values())
        .containsExactly(new float[64], within(0f));
  }
}
