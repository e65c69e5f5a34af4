package dev.adder.backend.cpu;

import dev.adder.backend.Views;
import dev.adder.program.GridProduct;
import dev.adder.program.GridStep;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;

/** Binds the steps over grids, which run in FP32, each on the views of the workspace's chunk. */
final class GridPhases {
  private interface Work {
    void run(int thread, Views views);
  }

  private final Workspace workspace;
  private final GridProducts products;
  private final GridAttention attention;
  private final GridCells cells;

  GridPhases(Program program, CpuRunner.Parts parts) {
    workspace = parts.workspace();
    // Memory is taken now, since the team may only look addresses up.
    program.vectors().forEach(parts.memory()::vector);
    products =
        new GridProducts(program, parts.weights(), parts.kernels(), parts.team(), parts.memory());
    attention =
        new GridAttention(program, workspace.plan(), parts.kernels(), parts.team(), parts.memory());
    cells = new GridCells(parts.kernels(), parts.team(), parts.memory());
  }

  static long bytes(Program program, MemoryPlan plan, int threads) {
    return GridProducts.bytes(program, threads)
        + GridAttention.bytes(plan)
        + program.vectors().stream().mapToLong(Tensor::bytes).sum();
  }

  Phase project(Step step) {
    GridProduct product = GridProduct.of(step);
    return phase(step, (thread, views) -> products.project(thread, product, views));
  }

  Phase bind(GridStep step) {
    return switch (step) {
      case GridStep.Convolve2d it -> project(it);
      case GridStep.PrepareHeads it ->
          phase(it, (thread, views) -> attention.prepare(thread, it, views));
      case GridStep.Attend it -> phase(it, (thread, views) -> attention.attend(thread, it, views));
      case GridStep.GroupNorm it -> {
        var moments =
            new GridCells.Moments(
                it.input(),
                Math.toIntExact(workspace.plan().most(each -> each.equals(it) ? 1 : 0)));
        yield phase(it, (thread, views) -> cells.groupNorm(thread, it, moments, views));
      }
      case GridStep.Prepend it -> phase(it, (thread, views) -> cells.prepend(thread, it, views));
      case GridStep.PixelShuffle it ->
          phase(it, (thread, views) -> cells.pixelShuffle(thread, it, views));
      case GridStep.Resize it -> phase(it, (thread, views) -> cells.resize(thread, it, views));
    };
  }

  private Phase phase(Step step, Work work) {
    return (thread, _, _) ->
        work.run(thread, Views.of(step, workspace.chunk(), workspace::address));
  }
}
