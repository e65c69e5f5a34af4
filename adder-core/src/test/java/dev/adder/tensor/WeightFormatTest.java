package dev.adder.tensor;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.format.Checkpoint;
import dev.adder.testing.Fixtures;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class WeightFormatTest {
  @ParameterizedTest
  @EnumSource(
      mode = EnumSource.Mode.MATCH_NONE,
      names = {"F32", "FP8", ".*_G\\d+"})
  void blocksHaveTheValuesThatLlamaCppGivesThem(WeightFormat format) {
    assertAsLlamaCpp(format.name(), format);
  }

  @Test
  void tritsAreWidenedWithoutAChange() {
    assertAsLlamaCpp("TQ1_0", WeightFormat.TQ2_0);
  }

  private static void assertAsLlamaCpp(String name, WeightFormat format) {
    try (Checkpoint blocks =
        Checkpoint.open(Fixtures.MODELS.resolve("blocks-00001-of-00002.gguf"))) {
      Tensor tensor = blocks.tensors().get(name);
      assertThat(tensor.format()).isEqualTo(format);
      for (int row = 0; row < 2; row++) {
        assertThat(tensor.slice(row, 1).values())
            .containsExactly(
                blocks.tensors().get(name + ".values").slice(row, 1).values(), within(0f));
      }
    }
  }
}
