package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.adder.backend.Batch;
import dev.adder.backend.Struct;
import dev.adder.program.Buffer;
import dev.adder.program.Step;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** Launches adapters.cu, for a batch that runs step by step. */
final class Adapters {
  private static final int FEW_ROWS = 64;
  private static final int ROWS_TOGETHER = 4;
  private static final List<String> PLACES = List.of("a", "b", "c");

  private final TokenStepper owner;
  private final long module;
  private final MemorySegment listed;
  private final long adapters;
  private boolean areUsed;

  Adapters(TokenStepper owner, int capacity) {
    this.owner = owner;
    module =
        owner.gpu.module(
            Sources.forHalvesOf(owner.layout)
                .constant("FEW_ROWS", FEW_ROWS)
                .constant("ROWS_TOGETHER", ROWS_TOGETHER)
                .include("adapters.cu")
                .toString());
    listed = Arena.ofAuto().allocate(JAVA_INT, capacity);
    adapters = owner.gpu.allocate(listed.byteSize());
  }

  void prepare(Batch batch) {
    areUsed = false;
    for (int row = 0; row < batch.rows(); row++) {
      listed.setAtIndex(JAVA_INT, row, batch.adapter(row));
      areUsed |= batch.adapter(row) > 0;
    }
    owner.gpu.upload(adapters, listed.asSlice(0, 4L * batch.rows()));
  }

  void shrink(Step.Shrink step, int rows) {
    if (!areUsed) return;
    owner.settle();
    owner.gpu.launchWith(
        owner.eagerKernel(module, "shrink", 0),
        step.output().width() / 4,
        Math.ceilDiv(rows, 4),
        256,
        List.of(values(step.input()).longs()),
        owner.vector(step.down()),
        adapters,
        owner.address(step.output(), 0),
        rows,
        step.input().width(),
        step.output().width(),
        Stepper.bits(step.epsilon()));
  }

  void expand(Step.Expand step, int rows, BatchedProducts products) {
    if (!areUsed && step.onlyAdds()) return;
    long[] owed =
        products.handOver(
            step.targets().stream().mapToLong(target -> owner.address(target.sums(), 0)).toArray());
    int together = rows <= FEW_ROWS ? 1 : ROWS_TOGETHER;
    Struct.Value job =
        Abi.EXPANDING
            .create()
            .set("shrunk", owner.address(step.shrunk(), 0))
            .set("adapters", adapters)
            .set("shrunk_stride", step.shrunk().stride())
            .set("rank", step.rank())
            .set("rows", rows)
            .set("activation", step.activation().code())
            .set("gated", step.gated())
            .setFloat("scale", step.scale());
    for (int i = 0; i < step.targets().size(); i++) {
      Step.Expand.Target target = step.targets().get(i);
      job.set(
          PLACES.get(i),
          Abi.TARGET
              .create()
              .set("sums", values(target.sums()))
              .set("up", owner.vector(target.up())));
    }
    owner.gpu.launchWith(
        owner.eagerKernel(module, together == 1 ? "expand_few" : "expand_many", 0),
        Math.ceilDiv(step.writes().stream().mapToInt(Buffer::stride).sum(), 4 * 128),
        Math.ceilDiv(rows, together),
        128,
        List.of(job.longs(), owed));
  }

  private Struct.Value values(Buffer buffer) {
    return Abi.VALUES
        .create()
        .set("at", owner.address(buffer, 0))
        .set("are_halves", !owner.plan.holdsFloats(buffer))
        .set("stride", buffer.stride());
  }
}
