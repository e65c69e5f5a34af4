package dev.adder.cuda;

import dev.adder.backend.Views;
import dev.adder.program.Buffer;
import dev.adder.program.GridStep;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Norm;
import dev.adder.program.Step;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Launches the kernels of cells.cuh. */
final class GridCells {
  private static final int SLICES = 64;
  private static final int MOST_GROUPS = 16;

  private final GridSteps owner;
  private final long moments;

  GridCells(GridSteps owner, MemoryPlan plan) {
    this.owner = owner;
    moments = owner.gpu.allocate(plan.most(_ -> 8L * SLICES * MOST_GROUPS));
  }

  void normalise(Step.Normalise step, Views chunk) {
    normalise(both(step, chunk), step.norm(), chunk.count() * step.input().rows());
  }

  /** Normalises rows from one Values to another, or with no norm copies them. */
  void normalise(List<long[]> both, @Nullable Norm norm, int rows) {
    owner.launch(
        "normalise_rows",
        0,
        Math.ceilDiv(rows, Stepper.THREADS / 32),
        1,
        Stepper.THREADS,
        both,
        norm == null ? 0 : owner.vector(norm.weight()),
        norm == null ? 0 : owner.vector(norm.bias()),
        Stepper.bits(norm == null ? 1 : norm.epsilon()),
        rows);
  }

  void groupNorm(GridStep.GroupNorm step, Views chunk) {
    List<long[]> both = both(step, chunk);
    int rows = step.input().rows();
    owner.launch(
        "sum_groups",
        0,
        SLICES,
        chunk.count(),
        Stepper.THREADS,
        both.subList(0, 1),
        moments,
        step.groups(),
        rows);
    owner.launch(
        "normalise_groups",
        0,
        2 * SLICES,
        chunk.count(),
        Stepper.THREADS,
        both,
        owner.vector(step.norm().weight()),
        owner.vector(step.norm().bias()),
        Stepper.bits(step.norm().epsilon()),
        moments,
        step.groups(),
        rows);
  }

  void prepend(GridStep.Prepend step, Views chunk) {
    Buffer out = step.output();
    owner.launchOver(
        "lead",
        out.size(),
        chunk.count(),
        both(step, chunk),
        owner.vector(step.table()),
        owner.vector(chunk.first() == 0 ? step.first() : step.others()),
        owner.vector(step.others()),
        step.input().leading(),
        out.leading(),
        out.rows() - out.leading());
  }

  void pixelShuffle(GridStep.PixelShuffle step, Views chunk) {
    Buffer out = step.output();
    owner.launchOver(
        "spread", out.size(), chunk.count(), both(step, chunk), out.lines(), out.columns());
  }

  void resize(GridStep.Resize step, Views chunk) {
    Buffer in = step.input();
    Buffer out = step.output();
    owner.launchOver(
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

  private List<long[]> both(Step.WithOutput step, Views chunk) {
    return List.of(
        owner.values(step.reads().getFirst(), chunk.input()),
        owner.values(step.output(), chunk.output()));
  }
}
