package dev.adder.fuzz;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNoException;

import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

@Timeout(60)
class FuzzTest {
  @TempDir Path folder;

  // A fuzzer that starts from refused inputs never gets far.
  @ParameterizedTest
  @EnumSource
  void theSeedsAreAccepted(Target target) throws IOException {
    try (var scratch = new Scratch(folder)) {
      assertThat(Seeds.of(target, scratch))
          .isNotEmpty()
          .allSatisfy(seed -> assertThatNoException().isThrownBy(() -> target.feed(seed, scratch)));
    }
  }

  @ParameterizedTest
  @EnumSource
  void whatTheFuzzerFoundIsAcceptedOrRefused(Target target) throws IOException {
    String name = target.name().toLowerCase(Locale.ROOT) + "-.*";
    try (var scratch = new Scratch(folder)) {
      for (Path file : Seeds.files(Fixtures.MODELS.resolveSibling("seeds"), name))
        assertThatNoException()
            .as(file.toString())
            .isThrownBy(() -> Fuzzer.isAccepted(target, Files.readAllBytes(file), scratch));
    }
  }
}
