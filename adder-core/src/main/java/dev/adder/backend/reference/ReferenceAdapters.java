package dev.adder.backend.reference;

import dev.adder.backend.Batch;
import dev.adder.program.Buffer;
import dev.adder.program.Step;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** The two halves of a low-rank adapter, in doubles. */
final class ReferenceAdapters {
  private ReferenceAdapters() {}

  static IntFunction<float[]> shrink(
      Step.Shrink step, Batch batch, Function<Buffer, float[][]> buffers) {
    float[] down = step.down().values();
    return row -> {
      float[] x = buffers.apply(step.input())[row];
      double squares = IntStream.range(0, x.length).mapToDouble(i -> (double) x[i] * x[i]).sum();
      double factor = step.isNormed() ? 1 / Math.sqrt(squares / x.length + step.epsilon()) : 1;
      float[] shrunk = new float[step.output().width()];
      for (int output = 0; batch.adapter(row) > 0 && output < shrunk.length; output++) {
        int start = ((batch.adapter(row) - 1) * shrunk.length + output) * step.input().stride();
        shrunk[output] =
            (float)
                (factor
                    * IntStream.range(0, x.length)
                        .mapToDouble(i -> (double) x[i] * down[start + i])
                        .sum());
      }
      return shrunk;
    };
  }

  static void expand(Step.Expand step, Batch batch, Function<Buffer, float[][]> buffers) {
    for (int target = 0; target < step.targets().size(); target++)
      add(step, target, batch, buffers);
    for (Buffer output : step.writes()) {
      for (int row = 0; row < batch.rows(); row++) {
        float[] sums = buffers.apply(output)[row];
        float[] factors = buffers.apply(step.targets().getLast().sums())[row];
        for (int i = 0; i < sums.length; i++)
          sums[i] =
              step.activation().apply(sums[i]) * step.scale() * (step.gated() ? factors[i] : 1);
      }
    }
  }

  private static void add(
      Step.Expand step, int target, Batch batch, Function<Buffer, float[][]> buffers) {
    Buffer output = step.targets().get(target).sums();
    float[] up = step.targets().get(target).up().values();
    for (int row = 0; row < batch.rows(); row++) {
      float[] shrunk = buffers.apply(step.shrunk())[row];
      for (int i = 0; batch.adapter(row) > 0 && i < output.width(); i++) {
        double added = 0;
        for (int r = 0; r < step.rank(); r++)
          added +=
              (double) shrunk[target * step.rank() + r]
                  * up[((batch.adapter(row) - 1) * step.rank() + r) * output.stride() + i];
        buffers.apply(output)[row][i] += (float) added;
      }
    }
  }
}
