package dev.adder.backend.cpu;

import dev.adder.backend.ViewRunner;
import dev.adder.program.Grid;
import dev.adder.program.Step;
import dev.adder.program.ViewProgram;
import dev.adder.program.ViewStep;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.stream.LongStream;

/**
 * Projections and convolutions. Rows are many, so each thread takes a tile of them through all
 * panels.
 */
final class ViewProducts {
  // Whole register tiles, for every instruction set.
  private static final int FEWEST_ROWS = 24;
  private static final int MOST_ROWS = 144;

  private final Kernels kernels;
  private final Team team;
  private final Allocations memory;
  private final PackedWeights weights;
  private final long[] scratch;
  private final int widest;

  ViewProducts(ViewProgram program, Kernels kernels, Team team, Allocations memory) {
    this.kernels = kernels;
    this.team = team;
    this.memory = memory;
    weights = new PackedWeights(program.matrices(), kernels, memory, team);
    widest = widest(program);
    scratch =
        LongStream.generate(() -> memory.large(scratchBytes(widest))).limit(team.size()).toArray();
  }

  static long bytes(ViewProgram program, int threads) {
    return PackedWeights.bytes(program.matrices()) + threads * scratchBytes(widest(program));
  }

  private static int widest(ViewProgram program) {
    return program.matrices().stream()
        .mapToInt(matrix -> Math.max(matrix.rows(), matrix.columns()))
        .max()
        .orElseThrow();
  }

  // A tile's inputs and its results, then one row, and one panel's sums.
  private static long scratchBytes(int widest) {
    return Encoding.F32.bytes(widest, 2 * MOST_ROWS + 1) + 4L * Panels.ROWS * MOST_ROWS;
  }

  void project(ViewStep.Project step, ViewRunner.Chunk chunk) {
    int rows = chunk.count() * step.input().rows();
    int tile =
        Math.clamp(rows / (4L * team.size() * FEWEST_ROWS) * FEWEST_ROWS, FEWEST_ROWS, MOST_ROWS);
    team.forEach(
        Math.ceilDiv(rows, tile),
        (thread, item) -> {
          int first = item * tile;
          int count = Math.min(tile, rows - first);
          encode(step, chunk.input(), first, count, scratch[thread]);
          multiply(
              step, scratch[thread], count, chunk.output() + 4L * first * step.output().stride());
        });
  }

  private void encode(ViewStep.Project step, long input, int first, int count, long inputs) {
    BoundNorm norm = BoundNorm.of(step.norm(), kernels, memory);
    long own = inputs + Encoding.F32.bytes(widest, 2 * MOST_ROWS);
    for (int i = 0; i < count; i++) {
      long row = input + 4L * (first + i) * step.input().stride();
      if (norm != null) norm.apply(row, own);
      if (step.reach() > 0) gatherNeighbours(step.input(), row, first + i, own);
      kernels.encode(
          Encoding.F32,
          norm != null || step.reach() > 0 ? own : row,
          step.projection().weight().columns(),
          inputs,
          i,
          count);
    }
  }

  private static void gatherNeighbours(Grid grid, long centre, int index, long to) {
    int line = index / grid.columns() % grid.lines();
    int column = index % grid.columns();
    long bytes = 4L * grid.stride();
    for (int tap = 0; tap < 9; tap++) {
      int down = Math.clamp(line - 1L + tap / 3, 0, grid.lines() - 1) - line;
      int right = Math.clamp(column - 1L + tap % 3, 0, grid.columns() - 1) - column;
      MemorySegment.copy(
          Allocations.ALL,
          centre + ((long) down * grid.columns() + right) * bytes,
          Allocations.ALL,
          to + tap * bytes,
          bytes);
    }
  }

  private void multiply(ViewStep.Project step, long inputs, int count, long output) {
    Tensor matrix = step.projection().weight();
    long sums = inputs + Encoding.F32.bytes(widest, 2 * MOST_ROWS + 1);
    long bias = memory.vector(step.projection().bias());
    int stride = Panels.count(matrix) * Panels.ROWS;
    boolean direct = step.blend() == null && stride == step.output().stride();
    long results = direct ? output : inputs + Encoding.F32.bytes(widest, MOST_ROWS);
    var product =
        new Step.Product(
            step.projection(), step.activation(), 1, null, false, step.output().buffer());
    PanelStore.Panel panels = weights.panels(matrix);
    for (int panel = 0; panel < Panels.count(matrix); panel++) {
      long offset = 4L * Panels.ROWS * panel;
      kernels.multiply(
          WeightFormat.F32, panels.address(0, panel), matrix.columns(), inputs, count, sums);
      kernels.finish(
          sums, 0, bias == 0 ? 0 : bias + offset, product, results + offset, stride, count);
    }
    if (!direct) store(step, results, stride, count, output);
  }

  private static void store(
      ViewStep.Project step, long results, int stride, int count, long output) {
    float[] result = new float[step.output().stride()];
    float[] before = new float[result.length];
    ViewStep.Blend blend = step.blend();
    float[] keep = blend == null ? new float[0] : blend.keep().values();
    float[] gain = blend == null ? new float[0] : blend.gain().values();
    for (int row = 0; row < count; row++) {
      Allocations.read(results + 4L * row * stride, result);
      if (blend != null) Allocations.read(output + 4L * row * result.length, before);
      for (int i = 0; i < keep.length; i++) result[i] = keep[i] * before[i] + gain[i] * result[i];
      Allocations.write(result, output + 4L * row * result.length);
    }
  }
}
