package dev.adder.cuda;

import dev.adder.backend.Batch;
import dev.adder.backend.Views;
import dev.adder.program.Buffer;
import dev.adder.program.GridProduct;
import dev.adder.program.GridStep;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.util.List;

/**
 * Runs steps over grids with the kernels of views.cu. Products are BF16; residual streams and
 * results stay FP32.
 */
final class GridSteps extends Stepper {
  private final GridCells cells;
  private final GridProducts products;
  private final GridAttention attention;

  GridSteps(CudaRunner.Parts parts, StepPlan plan, int views, Tuning tuning) {
    super(parts, plan, views);
    cells = new GridCells(this, memory);
    products = new GridProducts(this, cells, layout.program(), memory, tuning.cublas());
    attention = new GridAttention(this, memory, tuning);
  }

  static long bytes(Program program, MemoryPlan memory) {
    return GridProducts.bytes(program, memory) + GridAttention.bytes(memory);
  }

  @Override
  void runSteps(Batch batch) {
    for (Step step : layout.program().steps().subList(chunk().from(), chunk().to())) {
      Views views = Views.of(step, chunk(), buffer -> address(buffer, 0));
      switch (step) {
        case Step.Linear _, GridStep.Convolve2d _ -> products.project(GridProduct.of(step), views);
        case Step.Normalise it -> cells.normalise(it, views);
        case GridStep.PrepareHeads it -> attention.prepare(it, views);
        case GridStep.Attend it -> attention.attend(it, views);
        case GridStep.GroupNorm it -> cells.groupNorm(it, views);
        case GridStep.Prepend it -> cells.prepend(it, views);
        case GridStep.PixelShuffle it -> cells.pixelShuffle(it, views);
        case GridStep.Resize it -> cells.resize(it, views);
        default -> throw new IllegalStateException("GridBuilder writes no " + step.label());
      }
    }
    parts.watchdog().await(batch);
  }

  long[] values(Buffer grid, long address) {
    return values(address, !plan.holdsFloats(grid), grid.stride());
  }

  static long[] values(long address, boolean halves, int stride) {
    return Abi.VALUES
        .create()
        .set("at", address)
        .set("are_halves", halves)
        .set("stride", stride)
        .longs();
  }

  void launch(
      String name,
      int sharedBytes,
      int blocksX,
      int blocksY,
      int threads,
      List<long[]> structures,
      long... plain) {
    gpu.launchWith(kernel(name, sharedBytes), blocksX, blocksY, threads, structures, plain);
  }

  /** Launches a thread for each eight values of some views. */
  void launchOver(String name, long viewValues, int views, List<long[]> structures, long... plain) {
    launch(name, 0, (int) Math.ceilDiv(viewValues / 8, THREADS), views, THREADS, structures, plain);
  }
}
