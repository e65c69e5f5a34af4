package dev.adder.backend.cpu;

import dev.adder.backend.Views;
import dev.adder.program.Buffer;
import dev.adder.program.GridStep;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * The steps over views that do little arithmetic. They work on arrays, which the JIT vectorises.
 */
record GridCells(Kernels kernels, Team team, Allocations memory) {
  /** What the threads of a group norm share: each line's sums, and then each view's factors. */
  record Moments(float[][] sums, float[][] squares, float[][] scales, float[][] shifts) {
    Moments(Buffer grid, int views) {
      this(
          new float[views * grid.lines()][grid.width()],
          new float[views * grid.lines()][grid.width()],
          new float[views][grid.width()],
          new float[views][grid.width()]);
    }
  }

  void groupNorm(int thread, GridStep.GroupNorm step, Moments moments, Views chunk) {
    Buffer grid = step.input();
    int width = grid.width();
    long lineBytes = 4L * grid.columns() * width;
    // Lines are summed apart and then in order, so that threads change no bit.
    float[][] sums = moments.sums;
    float[][] squares = moments.squares;
    float[][] scales = moments.scales;
    float[][] shifts = moments.shifts;
    int lines = chunk.count() * grid.lines();
    team.share(
        thread,
        lines,
        (_, line) -> {
          float[] x = new float[width];
          Arrays.fill(sums[line], 0);
          Arrays.fill(squares[line], 0);
          for (long column = 0; column < grid.columns(); column++) {
            Allocations.read(chunk.input() + line * lineBytes + 4 * column * width, x);
            addMoments(sums[line], squares[line], x);
          }
        });
    team.barrier();
    int size = width / step.groups();
    for (int view = thread; view < chunk.count(); view += team.size()) {
      float[] weight = new float[width];
      float[] bias = new float[width];
      Allocations.read(memory.vector(step.norm().weight()), weight);
      Allocations.read(memory.vector(step.norm().bias()), bias);
      for (int first = 0; first < width; first += size) {
        double mean = mean(sums, grid, view, first, size);
        double factor =
            1
                / Math.sqrt(
                    Math.max(0, mean(squares, grid, view, first, size) - mean * mean)
                        + step.norm().epsilon());
        for (int i = first; i < first + size; i++) {
          scales[view][i] = (float) (weight[i] * factor);
          shifts[view][i] = (float) (bias[i] - mean * weight[i] * factor);
        }
      }
    }
    team.barrier();
    team.share(
        thread,
        lines,
        (_, line) -> {
          float[] x = new float[width];
          for (long at = line * lineBytes; at < (line + 1) * lineBytes; at += 4L * width) {
            Allocations.read(chunk.input() + at, x);
            rectify(x, scales[line / grid.lines()], shifts[line / grid.lines()]);
            Allocations.write(x, chunk.output() + at);
          }
        });
  }

  private static void addMoments(float[] sums, float[] squares, float[] x) {
    for (int i = 0; i < x.length; i++) sums[i] += x[i];
    for (int i = 0; i < x.length; i++) squares[i] += x[i] * x[i];
  }

  private static void rectify(float[] x, float[] scales, float[] shifts) {
    for (int i = 0; i < x.length; i++) {
      float y = x[i] * scales[i] + shifts[i];
      x[i] = (y + Math.abs(y)) * 0.5f;
    }
  }

  private static double mean(float[][] sums, Buffer grid, int view, int first, int size) {
    double total = 0;
    for (int line = view * grid.lines(); line < (view + 1) * grid.lines(); line++) {
      for (int i = first; i < first + size; i++) total += sums[line][i];
    }
    return total / grid.rows() / size;
  }

  void prepend(int thread, GridStep.Prepend step, Views chunk) {
    Buffer in = step.input();
    Buffer out = step.output();
    long table = memory.vector(step.table());
    team.share(
        thread,
        chunk.count() * out.rows(),
        (_, index) -> {
          int view = index / out.rows();
          long cell = (long) index % out.rows() - out.leading();
          float[] x = new float[out.width()];
          float[] added = new float[x.length];
          Allocations.read(
              cell < 0
                  ? memory.vector(chunk.first() + view == 0 ? step.first() : step.others())
                      + 4 * (cell + out.leading()) * x.length
                  : chunk.input() + 4 * (view * in.size() + (in.leading() + cell) * x.length),
              x);
          if (cell >= 0 && table != 0) Allocations.read(table + 4 * cell * x.length, added);
          for (int i = 0; i < x.length; i++) x[i] += added[i];
          Allocations.write(x, chunk.output() + 4L * index * x.length);
        });
  }

  void pixelShuffle(int thread, GridStep.PixelShuffle step, Views chunk) {
    long columns = step.input().columns();
    long pair = 8L * step.output().width();
    team.share(
        thread,
        chunk.count() * step.output().lines(),
        (_, line) -> {
          for (long column = 0; column < columns; column++)
            MemorySegment.copy(
                Allocations.ALL,
                chunk.input() + ((line / 2 * columns + column) * 2 + line % 2) * pair,
                Allocations.ALL,
                chunk.output() + (line * columns + column) * pair,
                pair);
        });
  }

  void resize(int thread, GridStep.Resize step, Views chunk) {
    Buffer in = step.input();
    Buffer out = step.output();
    team.share(
        thread,
        chunk.count() * out.lines(),
        (_, index) -> {
          int line = index % out.lines();
          float y = source(line, in.lines(), out.lines());
          long cells =
              chunk.input()
                  + 4 * (index / out.lines() * in.size() + (long) in.leading() * in.stride());
          float[][] between = new float[in.columns()][in.width()];
          float[] cell = new float[out.stride()];
          float[] below = new float[in.width()];
          for (int column = 0; column < in.columns(); column++) {
            Allocations.read(
                cells + 4L * ((long) (int) y * in.columns() + column) * in.stride(),
                between[column]);
            Allocations.read(
                cells
                    + 4L
                        * ((long) Math.min((int) y + 1, in.lines() - 1) * in.columns() + column)
                        * in.stride(),
                below);
            interpolate(between[column], below, y % 1, between[column]);
          }
          for (int column = 0; column < out.columns(); column++) {
            float x = source(column, in.columns(), out.columns());
            interpolate(
                between[(int) x],
                between[Math.min((int) x + 1, in.columns() - 1)],
                x - (int) x,
                cell);
            cell[in.width()] = ((2f * column + 1) / out.columns() - 1) * step.right();
            cell[in.width() + 1] = ((2f * line + 1) / out.lines() - 1) * step.bottom();
            Allocations.write(
                cell, chunk.output() + 4 * ((long) index * out.columns() + column) * cell.length);
          }
        });
  }

  private static float source(int index, int from, int to) {
    return Math.max(0, (index + 0.5f) * ((float) from / to) - 0.5f);
  }

  private static void interpolate(float[] a, float[] b, float share, float[] out) {
    for (int i = 0; i < a.length; i++) out[i] = a[i] + (b[i] - a[i]) * share;
  }
}
