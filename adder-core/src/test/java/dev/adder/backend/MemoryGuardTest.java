package dev.adder.backend;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.model.Architecture;
import dev.adder.model.SyntheticModel;
import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MemoryGuardTest {
  private static final long MB = 1 << 20;
  private static final long GB = 1 << 30;

  private final List<String> notices = new ArrayList<>();
  private final Settings settings = Settings.defaults().withListener(Fixtures.into(notices));

  private static Capacity fit(HostMemory memory, Settings settings, long weights) {
    try (Checkpoint checkpoint = SyntheticModel.named("tiny").checkpoint("F16")) {
      return memory
          .budget(settings)
          .fit(
              Architecture.programOf(checkpoint, matrix -> matrix),
              new Footprint(weights, 8 * MB),
              1,
              1);
    }
  }

  @Test
  void theDefaultContextShrinksToLeaveFourGibibytes() {
    assertThat(fit(new HostMemory(32 * GB, 13 * GB), settings, 8 * GB).context())
        .isEqualTo(1024 / 8 * 64);
    assertThat(notices).singleElement().asString().contains("8,192 tokens");
  }

  @Test
  void aLoadIntoTheReserveIsRefusedUnlessTheReserveIsLowered() {
    var memory = new HostMemory(32 * GB, 11 * GB);
    Fixtures.assertFails(
        Status.OUT_OF_MEMORY, "4,096 MB must stay free", () -> fit(memory, settings, 8 * GB));
    assertThat(fit(memory, settings.withReserveMb(2048), 8 * GB).context()).isEqualTo(8192);
  }

  @Test
  void aSmallLaptopStillRunsAModelThatFits() {
    assertThat(fit(new HostMemory(8 * GB, 5 * GB), settings, 3 * GB).context()).isEqualTo(8192);
  }

  @Test
  void aContextThatWasAskedForIsNeverShrunk() {
    Fixtures.assertFails(
        Status.OUT_OF_MEMORY,
        "--max-memory allows 2,000 MB",
        () ->
            fit(
                new HostMemory(64 * GB, 60 * GB),
                settings.withMaxMemoryMb(2000).withContext(8192),
                GB));
  }

  @ParameterizedTest
  @CsvSource({
    "0::/a/b, sys/fs/cgroup/a, memory.max, memory.current, inactive_file",
    "4:memory:/elsewhere, sys/fs/cgroup/memory, memory.limit_in_bytes, memory.usage_in_bytes,"
        + " total_inactive_file"
  })
  void aControlGroupsLimitCountsButItsFileCacheDoesNot(
      String line, String group, String limit, String usage, String cache, @TempDir Path root)
      throws IOException {
    Files.writeString(
        Files.createDirectories(root.resolve("proc/self")).resolve("cgroup"), line + "\n");
    Files.writeString(
        root.resolve("proc/meminfo"), "MemTotal:  67108864 kB\nMemAvailable:  33554432 kB\n");
    Path folder = Files.createDirectories(root.resolve(group));
    Files.writeString(folder.resolve(limit), 4 * GB + "\n");
    Files.writeString(folder.resolve(usage), 3 * GB + "\n");
    Files.writeString(folder.resolve("memory.stat"), cache + " " + 2 * GB + "\n");
    assertThat(HostMemory.read(root)).isEqualTo(new HostMemory(4 * GB, 3 * GB));
  }
}
