package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.program.Step;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Launches both_ways.cu, for an encoder. It needs no pages. */
final class BothWaysAttention implements StepAttention {
  private record Compiled(long module, int sharedBytes) {}

  private final TokenStepper owner;

  private final Map<HeadKind, Compiled> compiled = new HashMap<>();
  private final boolean inFloats;
  private final int partRows;
  private final MemorySegment listed;
  private final long parts;
  private int partCount;

  BothWaysAttention(TokenStepper owner, int capacity) {
    this.owner = owner;
    inFloats = owner.plan.isAllFloats();
    // Most texts are short, but pictures and sounds have many rows.
    boolean isLong =
        owner.layout.program().readout().isEmpty()
            && owner.layout.headKinds().stream().allMatch(kind -> kind.size() <= 96);
    partRows = inFloats ? 8 : isLong ? 128 : 64;
    listed = Arena.ofAuto().allocate(JAVA_INT, 2L * capacity);
    parts = owner.gpu.allocate(listed.byteSize());
    for (HeadKind kind : owner.layout.headKinds()) {
      int padded = kind.size() > 256 ? 512 : Math.ceilDiv(kind.size(), 16) * 16;
      int span = kind.size() > 256 ? 16 : kind.size() > 192 ? Batch.PAGE / 2 : Batch.PAGE;
      String source =
          kind.declareIn(Sources.of(owner.layout))
              .define("IN_FLOATS", inFloats)
              .constant("PART_ROWS", partRows)
              .constant("FLASH_SPAN", span)
              .include("both_ways.cu")
              .toString();
      compiled.put(
          kind,
          new Compiled(
              owner.gpu.module(source), inFloats ? 0 : 2 * (partRows + 2 * span) * (padded + 8)));
    }
  }

  @Override
  public void prepare(Batch batch) {
    partCount = 0;
    for (int row = 0, end = 0; row < batch.rows(); row = Math.min(end, row + partRows)) {
      if (row == end) end = batch.sequenceEnd(row);
      listed.setAtIndex(JAVA_INT, 2L * partCount, row);
      listed.setAtIndex(JAVA_INT, 2L * partCount++ + 1, end);
    }
    owner.gpu.upload(parts, listed.asSlice(0, 8L * partCount));
  }

  @Override
  public void run(Step.Attention step, Batch batch) {
    HeadKind kind = HeadKind.of(step);
    Compiled own = requireNonNull(compiled.get(kind));
    List<long[]> described = List.of(StepAttention.describe(owner, step, batch).longs());
    owner.settle();
    if (kind.normed() || kind.valuesNormed() || kind.rotary() != null)
      owner.gpu.launchWith(
          owner.kernel(own.module, "prepare_heads", 0),
          batch.rows(),
          1,
          Stepper.THREADS,
          described);
    if (inFloats)
      owner.gpu.launchWith(
          owner.kernel(own.module, "attend", 0),
          partCount,
          kind.queries(),
          32 * partRows,
          described,
          parts);
    else
      owner.gpu.launchWith(
          owner.eagerKernel(own.module, "attend", own.sharedBytes),
          partCount,
          kind.queries() * Math.ceilDiv(kind.size(), 256),
          128,
          described,
          parts);
  }
}
