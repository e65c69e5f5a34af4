package dev.adder.cuda;

import dev.adder.backend.Views;
import dev.adder.program.Buffer;
import dev.adder.program.GridProduct;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.HashSet;
import java.util.List;

/** Projections and convolutions of views, by cuBLASLt or convolve.cuh. */
final class GridProducts {
  private static final int SHARED_BYTES = 3 * (256 + 64) * 40 * 2;

  private final GridSteps owner;
  private final GridCells cells;
  private final boolean cublas;

  private final long inputs;
  private final long sums;

  GridProducts(GridSteps owner, GridCells cells, Program program, MemoryPlan plan, boolean cublas) {
    this.owner = owner;
    this.cells = cells;
    this.cublas = cublas;
    Gpu gpu = owner.gpu;
    inputs = gpu.allocate(2 * scratchBytes(program, plan));
    sums = inputs + scratchBytes(program, plan);
    var placed = new HashSet<Tensor>();
    for (GridProduct step : GridProduct.all(program)) {
      Tensor matrix = step.projection().weight();
      if (!placed.add(matrix)) continue;
      int stride = Buffer.padded(matrix.columns());
      gpu.upload(inputs, matrix.source().read(0, matrix.rows(), MemorySegment.NULL));
      owner.launchOver(
          "place_weights",
          (long) matrix.rows() * stride,
          1,
          List.of(GridSteps.values(owner.matrix(matrix), !step.product().precise(), stride)),
          inputs,
          matrix.rows(),
          matrix.columns());
    }
  }

  static long bytes(Program program, MemoryPlan plan) {
    return 2 * scratchBytes(program, plan);
  }

  // Room for a step's input as halves, or for its sums; at load, for a matrix as it is stored.
  private static long scratchBytes(Program program, MemoryPlan plan) {
    long grids =
        plan.most(
            step ->
                step.products().stream().anyMatch(product -> !product.precise())
                    ? 2 * step.buffers().stream().mapToLong(Buffer::size).max().orElseThrow()
                    : 0);
    return Math.ceilDiv(
            program.matrices().stream().mapToLong(Tensor::bytes).reduce(grids, Math::max), 256)
        * 256;
  }

  void project(GridProduct step, Views chunk) {
    Buffer in = step.input();
    Buffer out = step.output();
    int rows = chunk.count() * in.rows();
    int taps = step.reach() == 0 ? 1 : 9;
    Tensor matrix = step.projection().weight();
    int depth = Buffer.padded(matrix.columns()) / taps;
    long weights = owner.matrix(matrix);
    long[] input = owner.values(in, chunk.input());
    long inputAt = chunk.input();
    long[] ending = ending(step, chunk);
    if (step.product().precise()) {
      owner.launch(
          "convolve_precisely",
          0,
          Math.ceilDiv(rows, 256),
          Math.ceilDiv(out.stride(), 32),
          128,
          List.of(input, ending),
          weights,
          rows,
          in.lines(),
          in.columns(),
          taps,
          depth,
          in.width());
      return;
    }
    if (step.norm() != null || owner.plan.holdsFloats(in)) {
      long[] halves = GridSteps.values(inputs, true, in.stride());
      cells.normalise(List.of(input, halves), step.norm(), rows);
      input = halves;
      inputAt = inputs;
    }
    long to = owner.plan.holdsFloats(out) ? sums : chunk.output();
    if (taps == 1
        && cublas
        && owner.gpu.multiply(
            new Gpu.Product(
                rows, out.stride(), depth, in.stride(), out.stride(), true, Gpu.Output.TO_HALVES),
            inputAt,
            weights,
            to,
            1)) {
      owner.launchOver(
          "finish_sums",
          out.size(),
          chunk.count(),
          List.of(GridSteps.values(to, true, out.stride()), ending),
          out.rows());
      return;
    }
    int outputs = out.stride() <= 64 ? 64 : 128;
    owner.launch(
        "convolve_" + outputs,
        SHARED_BYTES,
        Math.ceilDiv(rows, 128 * 128 / outputs) * Math.ceilDiv(out.stride(), outputs),
        1,
        128,
        List.of(input, ending),
        weights,
        rows,
        in.lines(),
        in.columns(),
        taps,
        depth);
  }

  private long[] ending(GridProduct step, Views chunk) {
    Step.LayerScale layerScale = step.product().layerScale();
    return Abi.ENDING
        .create()
        .set("out.at", chunk.output())
        .set("out.are_halves", !owner.plan.holdsFloats(step.output()))
        .set("out.stride", step.output().stride())
        .set("bias", owner.vector(step.projection().bias()))
        .set("keep", layerScale == null ? 0 : owner.vector(layerScale.keep()))
        .set("gain", layerScale == null ? 0 : owner.vector(layerScale.gain()))
        .set("activation", step.product().activation().code())
        .longs();
  }
}
