package dev.adder.backend.cpu;

import dev.adder.backend.Views;
import dev.adder.program.Buffer;
import dev.adder.program.GridProduct;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.stream.LongStream;

/**
 * Projections and convolutions. Rows are many, so each thread takes a tile of them through all
 * panels.
 */
final class GridProducts {
  // Whole register tiles, for every instruction set.
  private static final int FEWEST_ROWS = 24;
  private static final int MOST_ROWS = 144;

  private final Kernels kernels;
  private final Team team;
  private final Allocations memory;
  private final PanelStore weights;
  private final long[] scratch;
  private final int widest;

  GridProducts(
      Program program, PanelStore weights, Kernels kernels, Team team, Allocations memory) {
    this.kernels = kernels;
    this.team = team;
    this.memory = memory;
    this.weights = weights;
    widest = widest(program);
    scratch =
        LongStream.generate(() -> memory.large(scratchBytes(widest))).limit(team.size()).toArray();
  }

  static long bytes(Program program, int threads) {
    return threads * scratchBytes(widest(program));
  }

  private static int widest(Program program) {
    return program.matrices().stream()
        .mapToInt(matrix -> Math.max(matrix.rows(), matrix.columns()))
        .max()
        .orElseThrow();
  }

  // A tile's inputs and its results, then one row, and one panel's sums.
  private static long scratchBytes(int widest) {
    return Encoding.F32.bytes(widest, 2 * MOST_ROWS + 1) + 4L * Panels.ROWS * MOST_ROWS;
  }

  void project(int thread, GridProduct step, Views chunk) {
    int rows = chunk.count() * step.input().rows();
    int tile =
        Math.clamp(rows / (4L * team.size() * FEWEST_ROWS) * FEWEST_ROWS, FEWEST_ROWS, MOST_ROWS);
    team.share(
        thread,
        Math.ceilDiv(rows, tile),
        (_, item) -> {
          int first = item * tile;
          int count = Math.min(tile, rows - first);
          encode(step, chunk.input(), first, count, scratch[thread]);
          multiply(
              step, scratch[thread], count, chunk.output() + 4L * first * step.output().stride());
        });
  }

  private void encode(GridProduct step, long input, int first, int count, long inputs) {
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

  private static void gatherNeighbours(Buffer grid, long centre, int index, long to) {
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

  private void multiply(GridProduct step, long inputs, int count, long output) {
    Tensor matrix = step.projection().weight();
    long sums = inputs + Encoding.F32.bytes(widest, 2 * MOST_ROWS + 1);
    long bias = memory.vector(step.projection().bias());
    int stride = Panels.count(matrix) * Panels.ROWS;
    boolean direct = !step.product().accumulate() && stride == step.output().stride();
    long results = direct ? output : inputs + Encoding.F32.bytes(widest, MOST_ROWS);
    Step.Product product = step.product().plain();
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

  private static void store(GridProduct step, long results, int stride, int count, long output) {
    float[] result = new float[step.output().stride()];
    float[] before = new float[result.length];
    Step.LayerScale layerScale = step.product().layerScale();
    float[] keep = layerScale == null ? new float[0] : layerScale.keep().values();
    float[] gain = layerScale == null ? new float[0] : layerScale.gain().values();
    for (int row = 0; row < count; row++) {
      Allocations.read(results + 4L * row * stride, result);
      if (layerScale != null) Allocations.read(output + 4L * row * result.length, before);
      for (int i = 0; i < keep.length; i++) result[i] = keep[i] * before[i] + gain[i] * result[i];
      Allocations.write(result, output + 4L * row * result.length);
    }
  }
}
