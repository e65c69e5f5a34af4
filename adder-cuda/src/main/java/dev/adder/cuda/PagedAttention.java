package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Struct;
import dev.adder.program.Step;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Launches attention.cu, for a batch that runs step by step. */
final class PagedAttention implements StepAttention {
  /** The most warps that share one row's positions; their registers fill a multiprocessor. */
  static final int ROW_WARPS = 12;

  private static final int FEWEST_ROW_WARPS = 3;
  private static final int POSITIONS_A_WARP = 16;
  private static final int MOST_PARTIAL_BYTES = 64 << 10;

  private record Compiled(long module, int flashBytes) {}

  private final Prefill owner;
  private final BatchedProducts products;
  private final Map<HeadKind, Compiled> compiled = new HashMap<>();
  private final MemorySegment listed;
  private final long sequences;
  // The batch: first its sequences of one row, and the most positions of those; then the others.
  private int singles;
  private int deepest;
  private int others;
  private int longest;

  PagedAttention(Prefill owner, BatchedProducts products, int capacity, Tuning tuning) {
    this.products = products;
    this.owner = owner;
    listed = Arena.ofAuto().allocate(JAVA_INT, 2L * capacity);
    sequences = owner.gpu.allocate(listed.byteSize());
    for (HeadKind kind : owner.layout.headKinds()) {
      int span = kind.flashSpan(tuning.sharedBytes(owner.gpu.card()));
      String source =
          kind.declareIn(Sources.of(owner.layout))
              .constant("FLASH_SPAN", span)
              .constant("ROW_WARPS", ROW_WARPS)
              .define("HAS_BLOCKS", owner.layout.program().block() > 0 ? 1 : 0)
              .define("ATTENDS_ACROSS", owner.layout.program().pagesAcross(Batch.PAGE) > 0 ? 1 : 0)
              .include("attention.cu")
              .toString();
      compiled.put(kind, new Compiled(owner.gpu.module(source), kind.flashSharedBytes(span)));
    }
  }

  @Override
  public void prepare(Batch batch) {
    singles = 0;
    deepest = 0;
    others = 0;
    longest = 0;
    for (; singles < batch.rows() && batch.sequenceEnd(singles) == singles + 1; singles++)
      deepest = Math.max(deepest, batch.position(singles) + 1);
    for (int row = singles, end; row < batch.rows(); row = end, others++) {
      end = batch.sequenceEnd(row);
      listed.setAtIndex(JAVA_INT, 2L * others, row);
      listed.setAtIndex(JAVA_INT, 2L * others + 1, end - row);
      longest = Math.max(longest, end - row);
    }
    if (others > 0) owner.gpu.upload(sequences, listed.asSlice(0, 8L * others));
  }

  @Override
  public void run(Step.Attention step, Batch batch) {
    Gpu gpu = owner.gpu;
    HeadKind kind = HeadKind.of(step);
    Compiled own = requireNonNull(compiled.get(kind));
    long[] described = StepAttention.describe(owner, step, batch).longs();
    List<long[]> withSums =
        List.of(
            described,
            products.handOver(
                owner.address(step.queries(), 0),
                owner.address(step.keys(), 0),
                owner.address(step.values(), 0)));
    if (singles > 0)
      launchRows("attend_rows", kind, singles, Math.min(deepest, step.heads().window()), withSums);
    if (others > 0) {
      gpu.launchWith(
          owner.eagerKernel(own.module, "append_kv", 0),
          batch.rows() - singles,
          1,
          512,
          withSums,
          singles);
      gpu.launchWith(
          owner.eagerKernel(
              own.module,
              step.heads().block() > 0 && batch.hasPictures() ? "flash_blocks" : "flash",
              own.flashBytes),
          kind.queries() * Math.ceilDiv(kind.size(), kind.flashOutputs()),
          others * Math.ceilDiv(longest, kind.flashRows()),
          128,
          List.of(described),
          sequences,
          longest);
    }
    if (owner.layout.cacheBits() == 4)
      gpu.launch(
          owner.kernel(own.module, "unmix", 0),
          batch.rows(),
          1,
          Stepper.THREADS,
          owner.address(step.output(), 0));
  }

  void runAcross(Step.CrossAttention step, Batch batch) {
    Struct.Value described = StepAttention.describe(owner, step.likeness(), batch);
    launchRows(
        "attend_across",
        HeadKind.of(step.likeness()),
        batch.rows(),
        step.length(),
        List.of(
            described.set("window", step.length()).longs(),
            products.handOver(owner.address(step.queries(), 0))),
        step.from() / Batch.PAGE);
  }

  // Few rows get more warps each, so that the card is still full.
  private void launchRows(
      String name, HeadKind kind, int rows, int positions, List<long[]> structures, long... more) {
    int filling = ROW_WARPS / Math.ceilDiv(kind.sets() * rows, owner.gpu.card().multiprocessors());
    int useful = Math.max(Math.ceilDiv(positions, POSITIONS_A_WARP), kind.setQueries() + 2);
    int warps =
        Math.clamp(
            Math.min(filling, useful), FEWEST_ROW_WARPS, MOST_PARTIAL_BYTES / kind.partialBytes());
    Gpu.Kernel kernel =
        owner.eagerKernel(requireNonNull(compiled.get(kind)).module, name, MOST_PARTIAL_BYTES);
    owner.gpu.launchWith(
        new Gpu.Kernel(kernel.handle(), warps * kind.partialBytes(), kernel.eager()),
        kind.sets(),
        rows,
        32 * warps,
        structures,
        more);
  }
}
