package dev.adder.testing;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.Listener;
import dev.adder.backend.Backend;
import dev.adder.backend.Device;
import dev.adder.backend.ViewRunner;
import dev.adder.model.Dinov2;
import dev.adder.model.Dvlt;
import dev.adder.model.VisionWeights;
import dev.adder.program.ViewProgram;
import dev.adder.tensor.Tensor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.SplittableRandom;

/** Seeded programs over views, and a way to run them. */
public final class Views {
  private Views() {}

  /** Returns a DVLT of two loop steps, with a stage of each width that the real one has. */
  public static ViewProgram seeded(int lines, int columns) {
    var weights =
        new VisionWeights(
            (name, rows, width) -> {
              float[] values = noise(name.hashCode(), rows * width);
              boolean isGain = name.endsWith(".weight") && values.length <= 512;
              double fanIn =
                  !name.endsWith(".weight") || isGain ? 16 : rows > 1 ? width : Math.sqrt(width);
              for (int i = 0; i < values.length; i++)
                values[i] = (float) (values[i] / Math.sqrt(fanIn) + (isGain ? 1 : 0));
              return Tensor.ofFloats(name, rows, values);
            });
    return new Dvlt(new Dinov2(128, 1, 4), 64, List.of(256, 128, 64))
        .describe(weights, lines, columns, 2);
  }

  /** Runs a program on seeded views, and returns its outputs. */
  public static List<float[]> run(
      Backend backend, Device device, ViewProgram program, int views, int threads) {
    float[] input = noise(1, (int) program.input().size() * views);
    for (int i = 0; i < input.length; i++)
      input[i] *= i % program.input().stride() < program.input().width() ? 1 : 0;
    return run(backend, device, program, input, threads);
  }

  public static List<float[]> run(
      Backend backend, Device device, ViewProgram program, float[] input, int threads) {
    int views = (int) (input.length / program.input().size());
    try (Arena arena = Arena.ofConfined();
        ViewRunner runner =
            backend.load(program, views, device, Fixtures.quiet().withThreads(threads))) {
      List<MemorySegment> outputs =
          program.outputs().stream()
              .map(grid -> arena.allocate(JAVA_FLOAT, grid.size() * views))
              .toList();
      runner.run(arena.allocateFrom(JAVA_FLOAT, input), outputs, new Listener() {});
      return outputs.stream().map(output -> output.toArray(JAVA_FLOAT)).toList();
    }
  }

  /** Returns the largest relative L2 distance among some outputs. */
  public static double distance(List<float[]> actual, List<float[]> expected) {
    double worst = 0;
    for (int k = 0; k < expected.size(); k++) {
      double error = 0;
      double size = 0;
      for (int i = 0; i < expected.get(k).length; i++) {
        error += Math.pow(actual.get(k)[i] - expected.get(k)[i], 2);
        size += Math.pow(expected.get(k)[i], 2);
      }
      worst = Math.max(worst, Math.sqrt(error / size));
    }
    return worst;
  }

  private static float[] noise(long seed, int count) {
    var random = new SplittableRandom(seed);
    float[] values = new float[count];
    for (int i = 0; i < count; i++) values[i] = random.nextFloat(-1, 1);
    return values;
  }
}
