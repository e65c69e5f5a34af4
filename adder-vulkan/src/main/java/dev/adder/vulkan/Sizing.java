package dev.adder.vulkan;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Footprint;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.PageLayout;
import dev.adder.io.Sizes;
import dev.adder.program.Mixture;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.util.Locale;
import java.util.stream.LongStream;

/** Works out how much of each buffer a program needs, and how many rows and pages fit. */
final class Sizing {
  private static final int MOST_ROWS = 4096;
  private static final int MOST_ROWS_WITHOUT_MATRICES = 512;
  private static final int FEWEST_ROWS = 64;
  private static final int OUTPUTS = 64;
  // Kernels' code, command buffers, and the rounding of each allocation.
  private static final long UNPLANNED_BYTES = 64 << 20;

  final WeightPlan weights;
  final Vectors vectors;
  private final Program program;
  private final Traits traits;
  private final PageLayout pages;
  private final Settings settings;
  private final int context;
  private final int outputs;

  Sizing(Program program, Traits traits, Settings settings) {
    this.program = program;
    this.traits = traits;
    this.settings = settings;
    pages = Cache.layoutOf(program);
    weights = new WeightPlan(program, traits.range());
    vectors = new Vectors(program, weights);
    context = Math.min(program.maxPositions(), settings.context().orElse(program.maxPositions()));
    outputs = Capacity.outputsFor(program, settings, OUTPUTS);
  }

  Footprint leastFootprint() {
    return footprint(fewestRows());
  }

  /** Checks the program against the memory guard and the device's limits. */
  Capacity fit(MemoryBudget budget) {
    int rows =
        Math.clamp(
            (long) context * settings.parallel().orElse(program.isCausal() ? 1 : outputs),
            fewestRows(),
            Math.max(
                fewestRows(),
                program.hasGrids()
                    ? 0
                    : traits.tile() > 0
                        ? Capacity.mostRows(program, MOST_ROWS)
                        : MOST_ROWS_WITHOUT_MATRICES));
    while (rows > fewestRows() && !(isWithinLimits(rows) && isAffordable(rows, budget.room())))
      rows = Math.max(fewestRows(), rows / 2);
    if (!isWithinLimits(rows))
      throw Status.UNSUPPORTED.error(
          "This GPU's buffers hold at most %s, which is too little for %,d rows at a time. Lower"
              + " --parallel, --context or --size, or use --device cpu.",
          Sizes.megabytes(traits.range()), rows);
    Capacity capacity = budget.fit(program, footprint(rows), rows, outputs);
    int count =
        (int)
            Math.min(
                capacity.pages(),
                Math.min(traits.range() / largestShare(), Integer.MAX_VALUE / Batch.PAGE));
    int longest = Math.min(capacity.context(), count * Batch.PAGE);
    if (longest < capacity.context()) {
      String limit =
          String.format(
              Locale.ROOT, "This GPU's buffers hold a context of at most %,d tokens.", longest);
      if (settings.context().isPresent() || longest == 0)
        throw Status.UNSUPPORTED.error("%s Lower --context, or use --device cpu.", limit);
      settings.listener().notice(limit);
    }
    long largestState =
        4L * program.steps().stream().mapToInt(Step::stateFloats).reduce(1, Math::max);
    return new Capacity(
        longest,
        count,
        rows,
        outputs,
        (int) Math.min(capacity.states(), traits.range() / largestState),
        Math.min(capacity.windowParts(), count));
  }

  long arenaBytes(Capacity capacity) {
    return Math.max(
        new ArenaLayout(program, capacity).bytes(), Upload.bytes(weights, traits.range()));
  }

  /** Returns where a batch's embeddings start in the staging buffer, after its description. */
  long hostRowsAt(Capacity capacity) {
    return ArenaLayout.aligned(Description.bytes(program, capacity));
  }

  /** Returns the most rows that enter together. */
  int stagedRows(Capacity capacity) {
    return program.hasGrids()
        ? new ArenaLayout(program, capacity).plan().chunks().getFirst().count()
        : capacity.rows();
  }

  long stagingBytes(Capacity capacity) {
    long batch = hostRowsAt(capacity) + HostRows.bytes(program, stagedRows(capacity));
    return LongStream.of(
            batch,
            Upload.bytes(weights, traits.range()),
            vectors.bytes(),
            program.stateBytes(),
            pages.pageBytes(),
            4L
                * program.outputs().stream().mapToLong(output -> output.buffer().size()).sum()
                * (program.givesLogits() ? 1 : stagedRows(capacity)))
        .max()
        .orElseThrow();
  }

  private int fewestRows() {
    return Capacity.rowsFor(program, outputs, FEWEST_ROWS);
  }

  private boolean isWithinLimits(int rows) {
    long bundles =
        program.attentions().stream()
            .map(Step.Attention::heads)
            .mapToLong(heads -> Math.ceilDiv(heads.group(), Attentions.bundled(heads)))
            .max()
            .orElse(1);
    return rows
                * Math.max(
                    bundles, program.mixtures().stream().mapToInt(Mixture::used).max().orElse(0))
            <= Traits.MOST_GROUPS
        && Math.max(arenaBytes(widest(rows)), vectors.bytes()) <= traits.range();
  }

  private boolean isAffordable(int rows, long room) {
    return arenaBytes(widest(rows)) + rows / Batch.PAGE * pages.windowBytes()
            <= (room - weights.bytes()) / 5
        && footprint(rows).bytes(settings.context().orElse(MemoryBudget.SHORTEST_DEFAULT_CONTEXT))
            <= room;
  }

  private Capacity widest(int rows) {
    return new Capacity(context, 0, rows, outputs);
  }

  private long largestShare() {
    return Math.max(1, Math.max(Cache.largestShare(pages, false), Cache.largestShare(pages, true)));
  }

  // While a slot moves to a larger buffer, it has both.
  private Footprint footprint(int rows) {
    Footprint still =
        pages.footprint(
            weights.bytes()
                + vectors.bytes()
                + arenaBytes(widest(rows))
                + stagingBytes(widest(rows))
                + MemoryBudget.leastStateBytes(program, settings)
                + UNPLANNED_BYTES,
            rows);
    long movingWindow = Cache.largestShare(pages, true);
    return new Footprint(
        still.fixedBytes(),
        still.pageBytes() + Cache.largestShare(pages, false) + movingWindow,
        still.windowBytes() + movingWindow,
        still.windowParts());
  }
}
