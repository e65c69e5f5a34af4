package dev.adder.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.backend.Batch;
import dev.adder.backend.PageLayout;
import dev.adder.program.Heads;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import org.jspecify.annotations.Nullable;

/** Stores every row's keys and values, then shares out tiles of queries that read the same ones. */
final class AttentionPhase implements Phase {
  private final CpuRunner.Parts parts;
  private final Heads heads;
  private final AttentionShape shape;
  private final @Nullable BoundNorm queryNorm;
  private final @Nullable BoundNorm keyNorm;
  private final @Nullable BoundNorm valueNorm;
  private final boolean borrows;

  private final @Nullable Rotary rotary;
  private final long turns;
  private final long queries;
  private final long keys;
  private final long values;
  private final long outputs;
  private final long queryRowBytes;
  private final long keyRowBytes;
  private final PageLayout.Place slot;
  private final long headBytes;

  AttentionPhase(Step.Attention step, Program program, CpuRunner.Parts parts) {
    this.parts = parts;
    heads = step.heads();
    shape = AttentionShape.of(parts.kernels().cacheType(program), step, parts.memory());
    queryNorm = BoundNorm.of(step.queryNorm(), parts.kernels(), parts.memory());
    keyNorm = BoundNorm.of(step.keyNorm(), parts.kernels(), parts.memory());
    valueNorm = BoundNorm.of(step.valueNorm(), parts.kernels(), parts.memory());
    borrows = step.borrows();

    rotary = step.rotary();
    turns = rotary == null ? 0 : parts.positions().turns(rotary);
    queries = parts.workspace().address(step.queries());
    keys = parts.workspace().address(step.keys());
    values = parts.workspace().address(step.values());
    outputs = parts.workspace().address(step.output());
    queryRowBytes = Workspace.rowBytes(step.queries());
    keyRowBytes = Workspace.rowBytes(step.keys());
    slot = parts.positions().pages().layout().place(step.slot());
    headBytes = AttentionShape.headBytes(shape.type(), heads.size());
  }

  @Override
  public void run(int thread, Batch batch, int rows) {
    Team team = parts.team();
    int pairs = rows * heads.keys();
    for (int i = team.shareStart(thread, pairs), end = team.shareStart(thread + 1, pairs), count;
        i < end;
        i += count) {
      count = Math.min(end - i, heads.keys() - i % heads.keys());
      appendKv(batch, i / heads.keys(), i % heads.keys(), count);
    }
    team.barrier();
    // A group of heads is split only when there would be too few items to go round.
    int splits =
        Math.max(
            Math.ceilDiv(heads.group(), AttentionShape.MAX_QUERIES),
            Math.min(heads.group(), team.size() / pairs));
    int tileHeads = Math.ceilDiv(heads.group(), splits);
    int tileRows = AttentionShape.MAX_QUERIES / tileHeads;
    int tiles = Math.ceilDiv(rows, tileRows);
    int items = heads.keys() * splits * tiles;
    for (int item = team.take(thread, items); item >= 0; item = team.take(thread, items)) {
      parts.deadline().check(batch);
      int firstHead = item / tiles % splits * tileHeads;
      int firstRow = item % tiles * tileRows;
      attend(
          batch,
          item / tiles / splits,
          firstHead,
          Math.min(tileHeads, heads.group() - firstHead),
          firstRow,
          Math.min(rows, firstRow + tileRows));
    }
  }

  private void appendKv(Batch batch, int row, int keyHead, int count) {
    long inRow = row * keyRowBytes + 4L * keyHead * heads.size();
    prepare(
        queries + row * queryRowBytes + 4L * keyHead * heads.group() * heads.size(),
        count * heads.group(),
        queryNorm,
        row);
    if (batch.position(row) >= heads.scoring().period())
      sharpen(
          queries + row * queryRowBytes + 4L * keyHead * heads.group() * heads.size(),
          count * heads.group() * heads.size(),
          batch.position(row));
    if (borrows) return;
    prepare(keys + inRow, count, keyNorm, row);
    normalise(values + inRow, count, valueNorm);
    long page =
        parts.positions().block(batch, row, slot.slides()) + slot.offset() + keyHead * headBytes;
    parts
        .kernels()
        .appendKv(
            shape.type(),
            heads.size(),
            keys + inRow,
            values + inRow,
            page,
            batch.position(row) % Batch.PAGE,
            count);
  }

  private void sharpen(long first, int count, int position) {
    float factor = heads.scoring().factor(position);
    for (long at = first; at < first + 4L * count; at += 4)
      Allocations.ALL.set(JAVA_FLOAT, at, factor * Allocations.ALL.get(JAVA_FLOAT, at));
  }

  private void normalise(long first, int count, @Nullable BoundNorm norm) {
    for (int i = 0; norm != null && i < count; i++)
      norm.apply(first + 4L * i * heads.size(), first + 4L * i * heads.size());
  }

  private void prepare(long first, int count, @Nullable BoundNorm norm, int row) {
    normalise(first, count, norm);
    if (rotary != null)
      parts.kernels().rotate(first, count, heads.size(), turns + 8L * rotary.pairs() * row, rotary);
  }

  private void attend(
      Batch batch, int keyHead, int firstHead, int count, int firstRow, int endRow) {
    for (int row = firstRow; row < endRow && count > 0; ) {
      int end =
          batch.sameHorizonUntil(row, Math.min(endRow, parts.positions().sequenceEnd(row)), heads);
      long at = row * queryRowBytes + 4L * (keyHead * heads.group() + firstHead) * heads.size();
      parts
          .kernels()
          .attend(
              shape,
              keyHead * heads.group() + firstHead,
              queries + at,
              outputs + at,
              count,
              end - row,
              batch.position(row),
              parts.positions().pageTable(row, slot.slides()),
              slot.offset() + keyHead * headBytes,
              heads.causal()
                  ? batch.horizon(row, heads)
                  : batch.position(parts.positions().sequenceEnd(row) - 1) + 1);
      row = end;
    }
  }
}
