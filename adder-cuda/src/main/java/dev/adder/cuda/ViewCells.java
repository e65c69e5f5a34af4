package dev.adder.cuda;

import dev.adder.backend.ViewPlan;
import dev.adder.backend.ViewRunner;
import dev.adder.program.Grid;
import dev.adder.program.Norm;
import dev.adder.program.ViewStep;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Launches the kernels of cells.cuh. */
final class ViewCells {
  private static final int SLICES = 64;
  private static final int MOST_GROUPS = 16;

  private final ViewKernels kernels;
  private final long moments;

  ViewCells(ViewKernels kernels, ViewPlan plan) {
    this.kernels = kernels;
    moments = kernels.gpu.allocate(plan.most(_ -> 8L * SLICES * MOST_GROUPS));
  }

  void normalise(ViewStep.Normalise step, ViewRunner.Chunk chunk) {
    normalise(both(step, chunk), step.norm(), chunk.count() * step.input().rows());
  }

  /** Normalises rows from one Values to another, or with no norm copies them. */
  void normalise(List<long[]> both, @Nullable Norm norm, int rows) {
    kernels.launch(
        "normalise_rows",
        0,
        Math.ceilDiv(rows, ViewKernels.THREADS / 32),
        1,
        ViewKernels.THREADS,
        both,
        norm == null ? 0 : kernels.vector(norm.weight()),
        norm == null ? 0 : kernels.vector(norm.bias()),
        Stepper.bits(norm == null ? 1 : norm.epsilon()),
        rows);
  }

  void normaliseGroups(ViewStep.NormaliseGroups step, ViewRunner.Chunk chunk) {
    List<long[]> both = both(step, chunk);
    int rows = step.input().rows();
    kernels.launch(
        "sum_groups",
        0,
        SLICES,
        chunk.count(),
        ViewKernels.THREADS,
        both.subList(0, 1),
        moments,
        step.groups(),
        rows);
    kernels.launch(
        "normalise_groups",
        0,
        2 * SLICES,
        chunk.count(),
        ViewKernels.THREADS,
        both,
        kernels.vector(step.norm().weight()),
        kernels.vector(step.norm().bias()),
        Stepper.bits(step.norm().epsilon()),
        moments,
        step.groups(),
        rows);
  }

  void lead(ViewStep.Lead step, ViewRunner.Chunk chunk) {
    Grid out = step.output();
    kernels.launchOver(
        "lead",
        out.size(),
        chunk.count(),
        both(step, chunk),
        kernels.vector(step.table()),
        kernels.vector(chunk.first() == 0 ? step.first() : step.others()),
        kernels.vector(step.others()),
        step.input().leading(),
        out.leading(),
        out.rows() - out.leading());
  }

  void spread(ViewStep.Spread step, ViewRunner.Chunk chunk) {
    Grid out = step.output();
    kernels.launchOver(
        "spread", out.size(), chunk.count(), both(step, chunk), out.lines(), out.columns());
  }

  void resize(ViewStep.Resize step, ViewRunner.Chunk chunk) {
    Grid in = step.input();
    Grid out = step.output();
    kernels.launchOver(
        "resize",
        out.size(),
        chunk.count(),
        both(step, chunk),
        in.leading(),
        in.lines(),
        in.columns(),
        out.lines(),
        out.columns(),
        Stepper.bits(step.right()),
        Stepper.bits(step.bottom()));
  }

  private List<long[]> both(ViewStep step, ViewRunner.Chunk chunk) {
    return List.of(
        kernels.values(step.input(), chunk.input()), kernels.values(step.output(), chunk.output()));
  }
}
