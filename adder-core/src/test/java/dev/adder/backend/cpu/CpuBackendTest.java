package dev.adder.backend.cpu;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.backend.Backend;
import dev.adder.program.Program;
import dev.adder.tensor.WeightFormat;
import dev.adder.testing.Conformance;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

class CpuBackendTest extends Conformance {
  @Override
  protected Backend backend() {
    return new CpuBackend();
  }

  @TestFactory
  Stream<DynamicTest> bitsDependNeitherOnThreadsNorOnChunks() {
    return onEachDevice(
        List.of(WeightFormat.values()),
        (device, format) -> {
          Program program = oddProgram(format);
          assertThat(run(backend(), device, program, 31, threads()).toArray())
              .isEqualTo(run(backend(), device, program, 1, 1).toArray());
        });
  }
}
