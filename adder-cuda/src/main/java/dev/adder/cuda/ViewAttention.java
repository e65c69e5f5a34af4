package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.ViewPlan;
import dev.adder.backend.ViewRunner;
import dev.adder.program.Grid;
import dev.adder.program.Norm;
import dev.adder.program.Rotary;
import dev.adder.program.ViewProgram;
import dev.adder.program.ViewStep;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Launches the kernels of view_attention.cuh. */
final class ViewAttention {
  private static final int TILE = 128;
  private static final int TILE_BYTES = 4 * TILE * ViewStep.HEAD;
  private static final int WARP_GROUPS = 3;
  private static final int RING_TILES = 6;
  private static final int FLASH_SHARED_BYTES = 2 * (128 + 2 * 64) * (ViewStep.HEAD + 8);

  private final ViewKernels kernels;
  private final int views;
  private final boolean hopper;
  private final long withinViews;
  private final long acrossViews;
  private final Map<Rotary, Long> turns = new HashMap<>();

  ViewAttention(ViewKernels kernels, ViewProgram program, ViewPlan plan, Tuning tuning) {
    this.kernels = kernels;
    Gpu gpu = kernels.gpu;
    views = plan.views();
    hopper = gpu.card().architecture() == 90 && !tuning.plainCopies();
    withinViews = gpu.allocate(bytes(plan));
    acrossViews = withinViews + plan.pagesWithinViews(TILE) * TILE_BYTES;
    for (ViewStep.PrepareHeads step : program.stepsOf(ViewStep.PrepareHeads.class)) {
      if (step.rotary() == null || turns.containsKey(step.rotary())) continue;
      Tensor table = step.rotary().table(program.longestSide() + 1);
      long address = gpu.allocate(table.bytes());
      gpu.upload(address, MemorySegment.ofArray(table.values()));
      turns.put(step.rotary(), address);
    }
  }

  static long bytes(ViewPlan plan) {
    return (plan.pagesWithinViews(TILE) + plan.pagesAcrossViews(TILE)) * TILE_BYTES;
  }

  void prepare(ViewStep.PrepareHeads step, ViewRunner.Chunk chunk) {
    Grid grid = step.input();
    Norm query = step.queryNorm();
    Norm key = step.keyNorm();
    kernels.launch(
        "prepare_heads",
        0,
        chunk.count() * grid.rows(),
        1,
        grid.stride() / 8,
        List.of(kernels.values(grid, chunk.input())),
        step.acrossViews() ? acrossViews : withinViews,
        query == null ? 0 : kernels.vector(query.weight()),
        query == null ? 0 : kernels.vector(query.bias()),
        key == null ? 0 : kernels.vector(key.weight()),
        key == null ? 0 : kernels.vector(key.bias()),
        Stepper.bits(key == null ? 0 : key.epsilon()),
        step.rotary() == null ? 0 : requireNonNull(turns.get(step.rotary())),
        grid.leading(),
        grid.columns(),
        grid.rows(),
        step.acrossViews() ? (long) chunk.first() * grid.rows() : 0,
        (long) grid.rows() * (step.acrossViews() ? views : 1));
  }

  void attend(ViewStep.Attend step, ViewRunner.Chunk chunk) {
    Grid grid = step.input();
    boolean across = step.acrossViews();
    int queries = grid.rows() * (across ? chunk.count() : 1);
    kernels.launch(
        "attend_views",
        hopper
            ? RING_TILES * TILE_BYTES + 2 * 64 * WARP_GROUPS * ViewStep.HEAD + 1024
            : FLASH_SHARED_BYTES,
        Math.ceilDiv(queries, hopper ? 64 * WARP_GROUPS : 128),
        grid.heads() * (across ? 1 : chunk.count()),
        hopper ? 128 * WARP_GROUPS : 128,
        List.of(kernels.values(grid, chunk.input())),
        across ? acrossViews : withinViews,
        queries,
        (long) grid.rows() * (across ? views : 1));
  }
}
