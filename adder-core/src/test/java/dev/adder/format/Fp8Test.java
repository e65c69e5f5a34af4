package dev.adder.format;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Status;
import dev.adder.io.Json;
import dev.adder.tensor.Fp8;
import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class Fp8Test {
  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({
    "0x00, 0",
    "0x01, 0.001953125",
    "0x07, 0.013671875",
    "0x08, 0.015625",
    "0x38, 1",
    "0xbc, -1.5",
    "0x7e, 448"
  })
  void codesHaveTheValuesOfTheOpenComputeSpecification(int code, float value) {
    assertThat(Fp8.value(code)).isEqualTo(value);
  }

  @Test
  void roundingFindsTheNearestValueAndTheEvenOfTwo() {
    for (int code = 0; code < 126; code++) {
      float middle = (Fp8.value(code) + Fp8.value(code + 1)) / 2;
      assertThat(
              new int[] {
                Fp8.nearest(Fp8.value(code)),
                Fp8.nearest(Math.nextDown(middle)),
                Fp8.nearest(middle),
                Fp8.nearest(Math.nextUp(middle)),
                Fp8.nearest(-Math.nextUp(middle))
              })
          .containsExactly(code, code, code + code % 2, code + 1, code + 1 - 128);
    }
    assertThat(Fp8.value(Fp8.nearest(1e9f))).isEqualTo(448);
  }

  // Two rows of codes that are all one byte, and scales of zero.
  private Checkpoint open(int columns, int code, String scalesName, int scaleRows, int scaleColumns)
      throws IOException {
    int codes = 2 * columns;
    int end = codes + 4 * scaleRows * scaleColumns;
    byte[] header =
        Json.write(
                Json.object(
                    "w",
                    Json.object(
                        "dtype",
                        "F8_E4M3",
                        "shape",
                        List.of(2, columns),
                        "data_offsets",
                        List.of(0, codes)),
                    scalesName,
                    Json.object(
                        "dtype",
                        "F32",
                        "shape",
                        List.of(scaleRows, scaleColumns),
                        "data_offsets",
                        List.of(codes, end))))
            .getBytes(UTF_8);
    var file =
        ByteBuffer.allocate(8 + header.length + end)
            .order(ByteOrder.LITTLE_ENDIAN)
            .putLong(header.length)
            .put(header);
    for (int i = 0; i < codes; i++) file.put((byte) code);
    Files.write(folder.resolve("model.safetensors"), file.array());
    Files.writeString(folder.resolve("config.json"), "{}");
    return Checkpoint.open(folder);
  }

  @Test
  void scalesThatDoNotFitTheirMatrixAreAnError() {
    Fixtures.assertFails(
        Status.CORRUPT_MODEL,
        "w and its scales disagree",
        () -> {
          try {
            open(64, 1, "w_scale", 3, 1).close();
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        });
  }

  @ParameterizedTest
  @CsvSource({
    "64, other, 1, with no scale",
    "96, w_scale, 1, no multiple of 64",
    "64, w_scale, 2, no multiple of 64"
  })
  void aMatrixThatCannotRunAsItIsSaysWhy(int columns, String name, int scaleColumns, String reason)
      throws IOException {
    try (Checkpoint checkpoint = open(columns, 1, name, 2, scaleColumns)) {
      assertThat(checkpoint.unreadable().get("w")).contains(reason);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {0x7f, 0xff})
  void theCodeForNanIsAnError(int code) throws IOException {
    try (Checkpoint checkpoint = open(64, code, "w_scale_inv", 1, 1)) {
      Fixtures.assertFails(
          Status.CORRUPT_MODEL, "holds NaN", () -> checkpoint.tensors().get("w").values());
    }
  }
}
