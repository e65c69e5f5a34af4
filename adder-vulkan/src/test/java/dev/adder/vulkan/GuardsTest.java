package dev.adder.vulkan;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.lwjgl.vulkan.VK10.vkWaitForFences;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.backend.Runner;
import dev.adder.engine.Backends;
import dev.adder.engine.Placement;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GpuConformance;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Tag("slow")
class GuardsTest {
  private final List<String> notices = new ArrayList<>();
  private final Settings settings =
      Settings.defaults().withListener(Fixtures.into(notices)).withContext(256);
  private final VulkanBackend backend = new VulkanBackend();

  @AfterEach
  void theValidationLayerIsSilent() {
    assertThat(Instance.complaints()).isEmpty();
  }

  private VulkanRunner load(Settings chosen) {
    return (VulkanRunner) backend.load(Devices.small("F16"), Devices.first(), chosen);
  }

  private static void step(Runner runner, int from, int rows, BooleanSupplier cancelled) {
    var batch = new Batch(runner.capacity());
    batch.reset(cancelled);
    int[] pages = {0, 1, 2, 3};
    for (int i = 0; i < rows; i++) batch.add(1, from + i, pages, i == rows - 1);
    runner.run(batch);
  }

  @Test
  void decodingRunsOneCommandBufferThatIsRecordedOnce() {
    try (VulkanRunner runner = load(settings)) {
      for (int position = 0; position < Batch.PAGE; position++)
        step(runner, position, 1, () -> false);
      assertThat(runner.recordings())
          .singleElement()
          .satisfies(only -> assertThat(only.parts()).hasSize(1));
    }
  }

  @Test
  void warmingUpChangesNoResult() {
    try (Runner runner = load(settings)) {
      float[] before = GpuConformance.chunks(runner, 1031, 1).getFirst();
      runner.warmUp();
      float[] kept = new float[before.length];
      runner.logits(0, kept);
      assertThat(kept).isEqualTo(before);
      assertThat(GpuConformance.chunks(runner, 1031, 1).getFirst()).isEqualTo(before);
    }
  }

  @Test
  void aLoadMustLeaveTheReserveAndKeepToTheLimit() {
    assertFails(
        Status.OUT_OF_MEMORY, "must stay free", () -> load(settings.withReserveMb(1 << 24)));
    assertFails(
        Status.OUT_OF_MEMORY, "--max-memory allows", () -> load(settings.withMaxMemoryMb(8)));
  }

  @Test
  void aStepThatIsLateOrCancelledEndsAndLeavesTheModelUsable() {
    try (Runner runner = load(settings.withTimeout(Duration.ofNanos(1)))) {
      assertFails(Status.TIMEOUT, "--timeout", () -> step(runner, 0, 1, () -> false));
    }
    try (Runner runner = load(settings)) {
      List<float[]> before = GpuConformance.chunks(runner, 1031, 3);
      int[] asked = {0};
      // A fast GPU may end the first step before it is asked a second time.
      assertFails(
          Status.CANCELLED,
          "stopped",
          () -> {
            for (int i = 0; i < 2; i++) step(runner, 0, 8, () -> asked[0]++ > 0);
          });
      assertThat(GpuConformance.chunks(runner, 1031, 3).getFirst()).isEqualTo(before.getFirst());
    }
  }

  @ParameterizedTest
  @CsvSource({"-4, was lost", "2, stopped answering"})
  void aLostOrStuckDeviceIsAnErrorEachTime(int result, String message) {
    var gpu = new Gpu(backend.card(Devices.first()));
    Gpu.Storage small = gpu.allocate(256);
    var recorder = new Recorder(gpu, new Pipelines(gpu, small, small));
    var submitter =
        new Submitter(gpu, recorder, Duration.ofMillis(1)) {
          @Override
          int poll(long fence, boolean spins) {
            assertThat(vkWaitForFences(gpu.device, fence, true, Long.MAX_VALUE)).isZero();
            return result;
          }
        };
    List<Command> commands =
        List.of(new Command.Barrier("test"), new Command.Copy(small, 0, small, 128, 128));
    Recorder.Recording recording = recorder.record(commands, 0);
    int[] asked = {0};
    Runnable late =
        () -> {
          if (asked[0]++ > 0) throw Status.TIMEOUT.error("late");
        };
    for (int attempt = 0; attempt < 2; attempt++)
      assertFails(Status.DEVICE_ERROR, message, () -> submitter.run(recording, late));
    gpu.destroy();
  }

  @Test
  void exactModeIsRefused() {
    assertFails(
        Status.UNSUPPORTED,
        "--exact",
        () ->
            Placement.load(
                Devices.small("F16"),
                List.of(new Backends.Target(backend, Devices.first())),
                List::of,
                settings.withExact(true)));
  }

  @Test
  void autoNeverTakesASoftwareRasteriser() {
    assumeTrue(Devices.isSoftware(), "skipped: there is a GPU");
    assertThat(Backends.choose(settings.withDevice("auto")).getFirst().device().name())
        .startsWith("cpu");
    assertThat(Backends.choose(settings.withDevice("Vulkan")).getFirst().device().name())
        .isEqualTo("vulkan:0");
  }
}
