package dev.adder.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Views;
import dev.adder.program.Buffer;
import dev.adder.program.GridStep;
import dev.adder.program.Heads;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.tensor.WeightFormat;
import java.util.HashMap;
import java.util.Map;

/** Attention within a view or across all, over pages that lie one after another for each head. */
final class GridAttention {
  private static final int HEAD = GridStep.HEAD;
  private static final long PAGE_BYTES = AttentionShape.headBytes(WeightFormat.F32, HEAD);

  private final Kernels kernels;
  private final Team team;
  private final Allocations memory;
  private final int views;
  // The pages of a chunk's views come first, and then those that all views share.
  private final long firstShared;
  private final long pages;
  private final long table;
  private final Map<Integer, AttentionShape> shapes = new HashMap<>();

  GridAttention(Program program, MemoryPlan plan, Kernels kernels, Team team, Allocations memory) {
    this.kernels = kernels;
    this.team = team;
    this.memory = memory;
    views = plan.rows();
    firstShared = plan.pagesWithinViews(Batch.PAGE);
    long count = firstShared + plan.pagesAcrossViews(Batch.PAGE);
    pages = memory.large(count * PAGE_BYTES);
    table = memory.small(8 * count);
    for (long i = 0; i < count; i++)
      Allocations.ALL.set(JAVA_LONG, table + 8 * i, pages + i * PAGE_BYTES);
    for (GridStep.PrepareHeads step : program.stepsOf(GridStep.PrepareHeads.class)) {
      Buffer grid = step.input();
      shapes.computeIfAbsent(
          grid.stride(),
          stride ->
              AttentionShape.of(
                  WeightFormat.F32,
                  new Heads(1, 1, HEAD, (float) (1 / Math.sqrt(HEAD)), Heads.NO_WINDOW, false),
                  stride,
                  memory));
    }
  }

  static long bytes(MemoryPlan plan) {
    return (plan.pagesWithinViews(Batch.PAGE) + plan.pagesAcrossViews(Batch.PAGE)) * PAGE_BYTES;
  }

  void prepare(int thread, GridStep.PrepareHeads step, Views chunk) {
    Buffer grid = step.input();
    int heads = GridStep.heads(grid);
    long turns = memory.vector(step.turns());
    BoundNorm queryNorm = BoundNorm.of(step.queryNorm(), kernels, memory);
    BoundNorm keyNorm = BoundNorm.of(step.keyNorm(), kernels, memory);
    team.share(
        thread,
        chunk.count() * grid.rows(),
        (_, index) -> {
          long row = chunk.input() + 4L * index * grid.stride();
          for (int head = 0; head < 2 * heads; head++) {
            BoundNorm norm = head < heads ? queryNorm : keyNorm;
            if (norm != null) norm.apply(row + 4L * head * HEAD, row + 4L * head * HEAD);
          }
          int cell = index % grid.rows() - grid.leading();
          if (step.rotary() != null && cell >= 0) {
            rotate(row, 2 * heads, step.rotary(), turns, cell / grid.columns() + 1);
            rotate(row + 2L * HEAD, 2 * heads, step.rotary(), turns, cell % grid.columns() + 1);
          }
          int position =
              step.acrossViews() ? chunk.first() * grid.rows() + index : index % grid.rows();
          for (int head = 0; head < heads; head++) {
            long page =
                firstPage(grid, step.acrossViews(), index / grid.rows(), head)
                    + position / Batch.PAGE;
            kernels.appendKv(
                WeightFormat.F32,
                HEAD,
                row + 4L * (heads + head) * HEAD,
                row + 4L * (2L * heads + head) * HEAD,
                pages + page * PAGE_BYTES,
                position % Batch.PAGE);
          }
        });
  }

  void attend(int thread, GridStep.Attend step, Views chunk) {
    Buffer grid = step.input();
    int tiles = Math.ceilDiv(grid.rows(), AttentionShape.MAX_QUERIES);
    AttentionShape shape = requireNonNull(shapes.get(grid.stride()));
    team.share(
        thread,
        chunk.count() * GridStep.heads(grid) * tiles,
        (_, item) -> {
          int view = item / tiles / GridStep.heads(grid);
          int head = item / tiles % GridStep.heads(grid);
          int first = item % tiles * AttentionShape.MAX_QUERIES;
          long queries =
              chunk.input()
                  + 4 * (view * grid.size() + (long) first * grid.stride() + (long) head * HEAD);
          kernels.attend(
              shape,
              0,
              queries,
              queries,
              1,
              Math.min(AttentionShape.MAX_QUERIES, grid.rows() - first),
              0,
              table + 8 * firstPage(grid, step.acrossViews(), view, head),
              0,
              length(grid, step.acrossViews()));
        });
  }

  private void rotate(long first, int count, Rotary rotary, long turns, int position) {
    kernels.rotate(first, count, HEAD, turns + 8L * rotary.pairs() * position, rotary);
  }

  private long firstPage(Buffer grid, boolean acrossViews, int viewInChunk, int head) {
    long each = Math.ceilDiv(length(grid, acrossViews), Batch.PAGE);
    return head * each + (acrossViews ? firstShared : each * viewInChunk * GridStep.heads(grid));
  }

  private int length(Buffer grid, boolean acrossViews) {
    return grid.rows() * (acrossViews ? views : 1);
  }
}
