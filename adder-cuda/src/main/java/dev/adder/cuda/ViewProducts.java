package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.ViewPlan;
import dev.adder.backend.ViewRunner;
import dev.adder.program.Grid;
import dev.adder.program.ViewProgram;
import dev.adder.program.ViewStep;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Projections and convolutions of views, by cuBLASLt or convolve.cuh. */
final class ViewProducts {
  private static final int SHARED_BYTES = 3 * (256 + 64) * 40 * 2;

  private final ViewKernels kernels;
  private final ViewCells cells;
  private final boolean cublas;
  private final Map<Tensor, Long> matrices = new HashMap<>();
  private final long inputs;
  private final long sums;

  ViewProducts(
      ViewKernels kernels, ViewCells cells, ViewProgram program, ViewPlan plan, boolean cublas) {
    this.kernels = kernels;
    this.cells = cells;
    this.cublas = cublas;
    Gpu gpu = kernels.gpu;
    inputs = gpu.allocate(2 * scratchBytes(program, plan));
    sums = inputs + scratchBytes(program, plan);
    long next = gpu.allocate(weightBytes(program));
    for (ViewStep.Project step : program.stepsOf(ViewStep.Project.class)) {
      Tensor matrix = step.projection().weight();
      if (matrices.putIfAbsent(matrix, next) != null) continue;
      int stride = Layout.stride(matrix.columns());
      gpu.upload(inputs, matrix.source().read(0, matrix.rows(), MemorySegment.NULL));
      kernels.launchOver(
          "place_weights",
          (long) matrix.rows() * stride,
          1,
          List.of(ViewKernels.values(next, !step.precise(), stride)),
          inputs,
          matrix.rows(),
          matrix.columns());
      next += room(step);
    }
  }

  static long bytes(ViewProgram program, ViewPlan plan) {
    return weightBytes(program) + 2 * scratchBytes(program, plan);
  }

  private static long weightBytes(ViewProgram program) {
    return program.stepsOf(ViewStep.Project.class).stream()
        .collect(
            Collectors.toMap(step -> step.projection().weight(), ViewProducts::room, Math::max))
        .values()
        .stream()
        .mapToLong(bytes -> bytes)
        .sum();
  }

  private static long room(ViewStep.Project step) {
    Tensor matrix = step.projection().weight();
    return (step.precise() ? 4L : 2L)
        * Layout.stride(matrix.rows())
        * Layout.stride(matrix.columns());
  }

  // Room for a step's input as halves, or for its sums; at load, for a matrix as it is stored.
  private static long scratchBytes(ViewProgram program, ViewPlan plan) {
    long grids =
        plan.most(
            step ->
                step instanceof ViewStep.Project it && !it.precise()
                    ? 2 * Math.max(it.input().size(), it.output().size())
                    : 0);
    return Math.ceilDiv(
            program.matrices().stream().mapToLong(Tensor::bytes).reduce(grids, Math::max), 256)
        * 256;
  }

  void project(ViewStep.Project step, ViewRunner.Chunk chunk) {
    Grid in = step.input();
    Grid out = step.output();
    int rows = chunk.count() * in.rows();
    int taps = step.reach() == 0 ? 1 : 9;
    Tensor matrix = step.projection().weight();
    int depth = Layout.stride(matrix.columns()) / taps;
    long weights = requireNonNull(matrices.get(matrix));
    long[] input = kernels.values(in, chunk.input());
    long inputAt = chunk.input();
    long[] ending = ending(step, chunk);
    if (step.precise()) {
      kernels.launch(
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
    if (step.norm() != null || !kernels.holdsHalves(in)) {
      long[] halves = ViewKernels.values(inputs, true, in.stride());
      cells.normalise(List.of(input, halves), step.norm(), rows);
      input = halves;
      inputAt = inputs;
    }
    long to = kernels.holdsHalves(out) ? chunk.output() : sums;
    if (taps == 1
        && cublas
        && kernels.gpu.multiply(
            new Gpu.Product(
                rows, out.stride(), depth, in.stride(), out.stride(), true, Gpu.Output.TO_HALVES),
            inputAt,
            weights,
            to,
            1)) {
      kernels.launchOver(
          "finish_sums",
          out.size(),
          chunk.count(),
          List.of(ViewKernels.values(to, true, out.stride()), ending),
          out.rows());
      return;
    }
    int outputs = out.stride() <= 64 ? 64 : 128;
    kernels.launch(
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

  private long[] ending(ViewStep.Project step, ViewRunner.Chunk chunk) {
    ViewStep.Blend blend = step.blend();
    return Abi.ENDING
        .create()
        .set("out.at", chunk.output())
        .set("out.are_halves", kernels.holdsHalves(step.output()))
        .set("out.stride", step.output().stride())
        .set("bias", kernels.vector(step.projection().bias()))
        .set("keep", blend == null ? 0 : kernels.vector(blend.keep()))
        .set("gain", blend == null ? 0 : kernels.vector(blend.gain()))
        .set("activation", step.activation().code())
        .longs();
  }
}
