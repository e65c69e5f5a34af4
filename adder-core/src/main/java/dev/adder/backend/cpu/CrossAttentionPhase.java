package dev.adder.backend.cpu;

import dev.adder.backend.Batch;
import dev.adder.program.Heads;
import dev.adder.program.Program;
import dev.adder.program.Step;

/** Shares out tiles of queries, each of one head. */
final class CrossAttentionPhase implements Phase {
  private final CpuRunner.Parts parts;
  private final Step.CrossAttention step;
  private final AttentionShape shape;
  private final BoundRows queries;
  private final BoundRows outputs;
  private final long slotOffset;
  private final long headBytes;

  CrossAttentionPhase(Step.CrossAttention step, Program program, CpuRunner.Parts parts) {
    this.parts = parts;
    this.step = step;
    shape =
        AttentionShape.of(
            parts.kernels().cacheType(program),
            step.heads(),
            Workspace.stride(step.queries()),
            parts.memory());
    queries = BoundRows.of(step.queries(), parts.workspace());
    outputs = BoundRows.of(step.output(), parts.workspace());
    slotOffset = parts.positions().pages().layout().place(step.slot()).offset();
    headBytes = AttentionShape.headBytes(shape.type(), step.heads().size());
  }

  @Override
  public void run(int thread, Batch batch, int rows) {
    Heads heads = step.heads();
    int tiles = Math.ceilDiv(rows, AttentionShape.MAX_QUERIES);
    int items = heads.queries() * tiles;
    for (int item = parts.team().take(thread, items);
        item >= 0;
        item = parts.team().take(thread, items)) {
      int head = item / tiles;
      int firstRow = item % tiles * AttentionShape.MAX_QUERIES;
      int endRow = Math.min(rows, firstRow + AttentionShape.MAX_QUERIES);
      for (int row = firstRow, end; row < endRow; row = end) {
        end = Math.min(endRow, parts.positions().sequenceEnd(row));
        parts
            .kernels()
            .attend(
                shape,
                head,
                queries.at(row, head * heads.size()),
                outputs.at(row, head * heads.size()),
                1,
                end - row,
                0,
                parts.positions().pageTable(row, false) + 8L * (step.from() / Batch.PAGE),
                slotOffset + head / heads.group() * headBytes,
                step.length());
      }
    }
  }
}
