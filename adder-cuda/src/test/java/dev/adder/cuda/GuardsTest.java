package dev.adder.cuda;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.backend.Runner;
import dev.adder.format.Checkpoint;
import dev.adder.model.Architecture;
import dev.adder.model.SyntheticModel;
import dev.adder.program.Program;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Windows;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GuardsTest {
  private static final long GB = 1 << 30;

  private final FakeGpu gpu = new FakeGpu(86, 8 * GB);
  private final List<String> notices = new ArrayList<>();
  private final Settings settings =
      Settings.defaults().withListener(Fixtures.into(notices)).withContext(256);

  static Program program(String shape, String format) {
    try (Checkpoint checkpoint = SyntheticModel.named(shape).checkpoint(format)) {
      return Architecture.programOf(checkpoint, matrix -> matrix);
    }
  }

  static void step(Runner runner, int rows) {
    var batch = new Batch(runner.capacity());
    int[] pages = {0};
    for (int i = 0; i < rows; i++) batch.add(1, i, pages, i == rows - 1);
    runner.run(batch);
  }

  private Runner load(Settings chosen) {
    return new CudaBackend().load(gpu, program("tiny", "Q4_G64"), chosen);
  }

  @Test
  void aDecodeStepIsOneCooperativeLaunchAndNothingElse() {
    Runner runner = load(settings);
    gpu.otherLaunches = 0;
    step(runner, 1);
    step(runner, 4);
    assertThat(List.of(gpu.cooperativeLaunches, gpu.otherLaunches)).containsExactly(2, 0);
  }

  @Test
  void nothingOfGraphsOrStreamCaptureIsBound() {
    var asked = new ArrayList<String>();
    var _ =
        new Driver(
            name -> {
              asked.add(name);
              return Optional.of(MemorySegment.NULL);
            });
    assertThat(asked)
        .contains("cuLaunchCooperativeKernel")
        .noneMatch(name -> name.matches(".*(Graph|Capture|GetProcAddress).*"));
  }

  @Test
  void aLoadThatWouldLeaveUnderAGibibyteIsRefusedBeforeItAllocates() {
    gpu.free = GB + (100 << 20);
    assertFails(Status.OUT_OF_MEMORY, "1,024 MB must stay free", () -> load(settings));
    assertThat(gpu.free).isEqualTo(GB + (100 << 20));
    assertThat(gpu.closed).isTrue();
    assertThat(load(settings.withReserveMb(500)).capacity().context()).isEqualTo(256);
  }

  @Test
  void pagesAreRefusedOnceOthersHaveTakenTheMemory() {
    Runner runner = load(settings);
    gpu.free = GB;
    assertFails(Status.OUT_OF_MEMORY, "cannot grow", () -> step(runner, 1));
  }

  @Test
  void nanbeigeWithALongContextFitsAnEightGigabyteCard() {
    Runner runner =
        new CudaBackend()
            .load(
                gpu,
                program("nanbeige3b", "Q4_G64"),
                settings.withContext(8192).withMaxMemoryMb(7000));
    var batch = new Batch(runner.capacity());
    batch.add(1, 8191, IntStream.range(0, 128).toArray(), true);
    runner.run(batch);
    assertThat(8 * GB - gpu.free).isLessThan(7000L << 20);
  }

  @Test
  void gemmaAtItsFullContextTakesAQuarterOfTheMemoryAtMost() {
    Program program = Windows.withTheCacheOfGemma3();
    Runner runner = new CudaBackend().load(gpu, program, settings.withContext(32768));
    long before = gpu.free;
    Windows.fill(runner, program);
    assertThat(before - gpu.free)
        .isEqualTo(runner.cacheBytes())
        .isLessThan(512 * runner.pageBytes() / 4);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 30})
  void aStuckStepIsAbortedAndTheNextOneRuns(int rows) {
    Runner runner = load(settings.withTimeout(Duration.ofMillis(20)));
    gpu.kernels = FakeGpu.Kernels.WAIT_FOR_ABORT;
    assertFails(Status.TIMEOUT, "0.02 s", () -> step(runner, rows));
    assertFails(Status.TIMEOUT, "0.02 s", () -> step(runner, rows));
    gpu.kernels = FakeGpu.Kernels.FINISH;
    step(runner, rows);
  }

  @Test
  void aKernelThatIgnoresTheAbortIsADeviceErrorAndIsNeverWaitedForAgain() {
    Runner runner = load(settings.withTimeout(Duration.ofMillis(1)));
    gpu.kernels = FakeGpu.Kernels.HANG;
    assertFails(Status.DEVICE_ERROR, "stopped answering", () -> step(runner, 1));
    assertFails(Status.DEVICE_ERROR, "stopped answering", () -> step(runner, 1));
    runner.close();
    assertThat(gpu.cooperativeLaunches).isEqualTo(1);
    assertThat(gpu.closed).isFalse();
  }

  @Test
  void heatGivesANoticeAtEightyAndEndsWorkAtEightySeven() {
    gpu.celsius = 79;
    step(load(settings), 1);
    assertThat(notices).isEmpty();
    gpu.celsius = 80;
    step(load(settings), 1);
    assertThat(notices).singleElement().asString().contains("80 °C");
    gpu.celsius = 87;
    assertFails(Status.OVERHEATED, "87 °C", () -> step(load(settings), 1));
    step(load(settings.withCelsiusLimits(90, 95)), 1);
    assertThat(notices).hasSize(1);
  }
}
