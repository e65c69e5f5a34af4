package dev.adder.cuda;

import dev.adder.backend.Views;
import dev.adder.program.Buffer;
import dev.adder.program.GridStep;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Norm;
import java.util.List;

/** Launches the kernels of view_attention.cuh. */
final class GridAttention {
  private static final int TILE = 128;
  private static final int TILE_BYTES = 4 * TILE * GridStep.HEAD;
  static final int WARP_GROUPS = 3;
  private static final int RING_TILES = 6;
  static final int HOPPER_SHARED_BYTES =
      RING_TILES * TILE_BYTES + 2 * 64 * WARP_GROUPS * GridStep.HEAD + 1024;
  private static final int FLASH_SHARED_BYTES = 2 * (128 + 2 * 64) * (GridStep.HEAD + 8);

  private final GridSteps owner;
  private final int views;
  private final boolean hopper;
  private final long withinViews;
  private final long acrossViews;

  GridAttention(GridSteps owner, MemoryPlan plan, Tuning tuning) {
    this.owner = owner;
    Gpu gpu = owner.gpu;
    views = plan.rows();
    hopper = gpu.card().architecture() == 90 && !tuning.plainCopies();
    withinViews = gpu.allocate(bytes(plan));
    acrossViews = withinViews + plan.pagesWithinViews(TILE) * TILE_BYTES;
  }

  static long bytes(MemoryPlan plan) {
    return (plan.pagesWithinViews(TILE) + plan.pagesAcrossViews(TILE)) * TILE_BYTES;
  }

  void prepare(GridStep.PrepareHeads step, Views chunk) {
    Buffer grid = step.input();
    Norm query = step.queryNorm();
    Norm key = step.keyNorm();
    owner.launch(
        "prepare_heads",
        0,
        chunk.count() * grid.rows(),
        1,
        grid.stride() / 8,
        List.of(owner.values(grid, chunk.input())),
        step.acrossViews() ? acrossViews : withinViews,
        query == null ? 0 : owner.vector(query.weight()),
        query == null ? 0 : owner.vector(query.bias()),
        key == null ? 0 : owner.vector(key.weight()),
        key == null ? 0 : owner.vector(key.bias()),
        Stepper.bits(key == null ? 0 : key.epsilon()),
        owner.vector(step.turns()),
        grid.leading(),
        grid.columns(),
        grid.rows(),
        step.acrossViews() ? (long) chunk.first() * grid.rows() : 0,
        (long) grid.rows() * (step.acrossViews() ? views : 1));
  }

  void attend(GridStep.Attend step, Views chunk) {
    Buffer grid = step.input();
    boolean across = step.acrossViews();
    int queries = grid.rows() * (across ? chunk.count() : 1);
    owner.launch(
        "attend_views",
        hopper ? HOPPER_SHARED_BYTES : FLASH_SHARED_BYTES,
        Math.ceilDiv(queries, hopper ? 64 * WARP_GROUPS : 128),
        GridStep.heads(grid) * (across ? 1 : chunk.count()),
        hopper ? 128 * WARP_GROUPS : 128,
        List.of(owner.values(grid, chunk.input())),
        across ? acrossViews : withinViews,
        queries,
        (long) grid.rows() * (across ? views : 1));
  }
}
