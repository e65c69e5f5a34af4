package dev.adder.testing;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.backend.Backend;
import dev.adder.backend.Batch;
import dev.adder.backend.Device;
import dev.adder.backend.Runner;
import dev.adder.model.Dinov2;
import dev.adder.model.Dvlt;
import dev.adder.model.VisionWeights;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.SplittableRandom;

/** Seeded programs over views, and a way to run them. */
public final class SeededDvlt {
  private SeededDvlt() {}

  /** Returns a DVLT of two loop steps, with a stage of each width that the real one has. */
  public static Program seeded(int lines, int columns) {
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
      Backend backend, Device device, Program program, int views, int threads) {
    Buffer patches = program.inputRows().getFirst();
    float[] input = noise(1, (int) patches.size() * views);
    for (int i = 0; i < input.length; i++)
      input[i] *= i % patches.stride() < patches.width() ? 1 : 0;
    return run(backend, device, program, input, threads);
  }

  public static List<float[]> run(
      Backend backend, Device device, Program program, float[] input, int threads) {
    int views = (int) (input.length / program.inputRows().getFirst().size());
    try (Runner runner =
        backend.load(
            program.withMaxPositions(views), device, Fixtures.quiet().withThreads(threads))) {
      Batch batch = batch(runner, program, views);
      batch.inputs().getFirst().copyFrom(MemorySegment.ofArray(input));
      runner.run(batch);
      return batch.results().stream().map(output -> output.toArray(JAVA_FLOAT)).toList();
    }
  }

  public static Batch batch(Runner runner, Program program, int views) {
    var batch = new Batch(runner.capacity());
    int[] pages = new int[Math.ceilDiv(views, Batch.PAGE)];
    for (int view = 0; view < views; view++) batch.add(0, view, pages, false);
    Runs.makeRoom(batch, program);
    return batch;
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
