package dev.adder.backend.cpu;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.backend.Backend;
import dev.adder.backend.reference.ReferenceBackend;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import dev.adder.tensor.SeededWeights;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import dev.adder.testing.Conformance;
import dev.adder.testing.Fixtures;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

class CpuBackendTest extends Conformance {
  @Override
  protected Backend backend() {
    return new CpuBackend();
  }

  // Quantised weights meet up to 48 rows as they stream past, and more in tiles.
  @Override
  protected int[] batchSizes() {
    return new int[] {1, 7, 29, 55};
  }

  @TestFactory
  Stream<DynamicTest> aHugeGainBeforeAQuantisedHeadDrownsNoOtherInput() {
    return onEachDevice(
        List.of(1, 9),
        (device, step) -> {
          var seeded = new SeededWeights(1, 1 << 14);
          float[] gains = new float[64];
          Arrays.fill(gains, 1);
          gains[3] = 300;
          byte[] head = new byte[68 * 50];
          seeded.matrix("", WeightFormat.Q8_0, 50, 64).copyRows(0, 50, MemorySegment.ofArray(head));
          for (int row = 0; row < 50; row++) head[68 * row + 2 + 3] = 0;
          var builder = Program.builder();
          var x = builder.embed(seeded.matrix("tokens", WeightFormat.F32, 67, 64), null, 1);
          var square = new Projection(seeded.matrix("square", WeightFormat.F32, 64, 64), null);
          x =
              x.plus(
                  x.plain()
                      .attend(
                          new ProgramBuilder.AttentionBlock(
                              square,
                              square,
                              square,
                              square,
                              new Heads(1, 1, 64, 1, Heads.NO_WINDOW, true),
                              null,
                              null),
                          null));
          Program program =
              builder.logits(
                  x.norm(
                      Norm.rms(
                          Tensor.of("gains", WeightFormat.F32, 1, 64, MemorySegment.ofArray(gains)),
                          1e-6f)),
                  Tensor.of("head", WeightFormat.Q8_0, 50, 64, MemorySegment.ofArray(head)),
                  1,
                  128);
          assertThat(
                  Fixtures.worstError(
                      run(backend(), device, program, step, threads()),
                      run(new ReferenceBackend(), device, program, 29, 1)))
              .isLessThan(0.02);
        });
  }

  @TestFactory
  Stream<DynamicTest> bitsDependNeitherOnThreadsNorOnChunks() {
    return onEachDevice(
        List.of(WeightFormat.values()),
        (device, format) -> {
          Program program = oddProgram(format);
          assertThat(run(backend(), device, program, 55, threads()).toArray())
              .isEqualTo(run(backend(), device, program, 1, 1).toArray());
        });
  }
}
