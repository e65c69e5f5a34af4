package dev.adder.cuda;

import static dev.adder.cuda.CudaBackendTest.chunks;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.Status;
import dev.adder.backend.Runner;
import dev.adder.program.Program;
import dev.adder.testing.Fixtures;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** Runs on a real GPU, which it keeps to itself, and skips where there is none. */
@Isolated
class StuckKernelTest {
  private static final int FIRST_PHASE = Abi.LAUNCH.offset("first_phase");

  @Test
  void aMegakernelThatWaitsForEverIsEndedAndTheNextStepIsRight() {
    var backend = new CudaBackend();
    assumeTrue(backend.devices().getFirst().usable(), "skipped: no usable cuda device");
    var driver = new Driver(Libraries.here().driver().orElseThrow());
    Gpu real =
        new DriverGpu(
            driver,
            0,
            new Nvrtc(Libraries.here().toolkit("nvrtc", driver.majorVersion()).orElseThrow()));
    var skipsEmbedding = new AtomicBoolean();
    var gpu =
        (Gpu)
            Proxy.newProxyInstance(
                Gpu.class.getClassLoader(),
                new Class<?>[] {Gpu.class},
                (_, method, arguments) -> {
                  if (method.getName().equals("launchCooperative")
                      && skipsEmbedding.getAndSet(false))
                    ((MemorySegment) arguments[3]).set(JAVA_INT, FIRST_PHASE, 1);
                  return method.invoke(real, arguments);
                });
    Program program = CudaBackendTest.tiny("Q4_G64");
    try (Runner runner =
        backend.load(
            gpu, program, Fixtures.quiet().withContext(1024).withTimeout(Duration.ofSeconds(1)))) {
      float[] expected = chunks(runner, program.vocabulary(), 1).getFirst();
      skipsEmbedding.set(true);
      Fixtures.assertFails(
          Status.TIMEOUT, "--timeout", () -> chunks(runner, program.vocabulary(), 1));
      assertThat(chunks(runner, program.vocabulary(), 1).getFirst()).isEqualTo(expected);
    }
  }
}
