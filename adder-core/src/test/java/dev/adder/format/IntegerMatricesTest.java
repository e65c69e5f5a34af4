package dev.adder.format;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Status;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The matrices of integer_fixtures.py. */
class IntegerMatricesTest {
  private static final Path FOLDER = Fixtures.MODELS.resolveSibling("integers");

  @ParameterizedTest
  @CsvSource({
    "awq, Q5_0",
    "gptq, Q4_0",
    "gptq-zeros, Q5_0",
    "gptq-bytes, Q8_0",
    "packed, Q4_0",
    "packed-zeros, Q5_0",
    "packed-bytes, W8_G32",
    "bytes, W8_G32"
  })
  void aMatrixHasExactlyTheValuesThatItsMakersGiveIt(String name, WeightFormat format) {
    try (Checkpoint checkpoint = Checkpoint.open(FOLDER.resolve(name))) {
      Tensor matrix = checkpoint.tensors().get("proj.weight");
      Tensor expected = checkpoint.tensors().get("proj.values");
      assertThat(checkpoint.tensors()).hasSize(2);
      assertThat(matrix.format()).isEqualTo(format);
      for (int row = 0; row < expected.rows(); row++)
        assertThat(matrix.slice(row, 1).values())
            .containsExactly(expected.slice(row, 1).values(), within(0f));
    }
  }

  @ParameterizedTest
  @CsvSource({
    "awq, GEMM, GEMV, UNSUPPORTED, the packing awq gemv",
    "gptq, 4, 3, UNSUPPORTED, 3 bits",
    "gptq, 4, 8, CORRUPT_MODEL, does not fit",
    "gptq-zeros, false, true, CORRUPT_MODEL, calls it symmetric"
  })
  void whatCannotBeReadExactlyIsRefused(
      String name, String from, String to, Status status, String cause, @TempDir Path folder)
      throws IOException {
    Files.copy(FOLDER.resolve(name + "/model.safetensors"), folder.resolve("model.safetensors"));
    Files.writeString(
        folder.resolve("config.json"),
        Files.readString(FOLDER.resolve(name + "/config.json")).replace(from, to));
    Fixtures.assertFails(
        status,
        cause,
        () -> {
          try (Checkpoint checkpoint = Checkpoint.open(folder)) {
            checkpoint.tensors().get("proj.weight").values();
          }
        });
  }
}
