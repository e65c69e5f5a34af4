package dev.adder.cuda;

import dev.adder.program.Heads;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.HashMap;
import java.util.List;
import java.util.Optional;

/** How the megakernel divides a card among a program's work, for some number of rows. */
record DecodeShape(
    int rows,
    int grid,
    int splits,
    int slotBytes,
    int slots,
    int partialPackets,
    int scratchBytes,
    Tuning tuning) {
  private static final int STATIC_SHARED_BYTES = 6144;
  private static final int WARPS = 8;
  private static final int PRODUCERS = 4;
  private static final int SMALL_CARD_SHARED_BYTES = 99 << 10;
  private static final int CHOICE_BYTES = 8192;
  private static final int MOST_SPLITS = 32;

  /** Returns the shape, unless the rows' inputs leave too little shared memory for weights. */
  static Optional<DecodeShape> of(Layout layout, Gpu.Card card, Tuning tuning, int rows) {
    List<Step.Linear> linears = layout.program().linears();
    // Every block must write part of every linear step's output.
    int grid =
        linears.stream()
            .mapToInt(
                step ->
                    step.products().stream()
                        .mapToInt(product -> Layout.panels(product.output().width()))
                        .sum())
            .reduce(card.multiprocessors(), Math::min);
    Heads heads = layout.heads();
    int splits =
        Math.clamp(grid / (rows * heads.keys() * Math.ceilDiv(heads.group(), 8)), 1, MOST_SPLITS);
    int slotBytes =
        layout.program().matrices().stream()
            .mapToInt(matrix -> packetBytes(matrix, tuning.packetBytes()))
            .max()
            .orElseThrow();
    int partialPackets =
        layout.program().products().stream()
            .mapToInt(
                product ->
                    product.matrices().stream()
                        .mapToInt(matrix -> packets(matrix, slotBytes))
                        .sum())
            .reduce(192, Math::max);
    int inputs = linears.stream().mapToInt(DecodeShape::inputBytes).max().orElseThrow();
    int partial = 4 * (layout.paddedHead() + 4);
    int attention =
        Math.max(Math.min(8, heads.group()) * 9 * partial, (splits + 2 * rows) * partial);
    int scratch =
        (int)
            Layout.aligned(
                Math.max(rows * (32 * partialPackets + inputs), Math.max(attention, CHOICE_BYTES)));
    int shared =
        (tuning.plainCopies()
                ? Math.min(card.sharedBytes(), SMALL_CARD_SHARED_BYTES)
                : card.sharedBytes())
            - STATIC_SHARED_BYTES
            - 4 * rows * heads.size();
    int slots = Math.min(64, (shared - scratch) / slotBytes) / PRODUCERS * PRODUCERS;
    // A small ring needs a whole number of slots for each warp; ring.cuh says why.
    if (slots < WARPS + inFlight(tuning, slotBytes)) slots = slots / WARPS * WARPS;
    return slots <= 0
        ? Optional.empty()
        : Optional.of(
            new DecodeShape(rows, grid, splits, slotBytes, slots, partialPackets, scratch, tuning));
  }

  private static int inFlight(Tuning tuning, int slotBytes) {
    return Math.max(1, tuning.bytesInFlight() / slotBytes / PRODUCERS) * PRODUCERS;
  }

  int sharedBytes() {
    return slots * slotBytes + scratchBytes;
  }

  int threads() {
    return 32 * (WARPS + PRODUCERS);
  }

  Sources defineIn(Sources source) {
    return source
        .define("ROWS", rows)
        .define("GRID", grid)
        .define("SPLITS", splits)
        .define("SLOT_BYTES", slotBytes)
        .define("SLOTS", slots)
        .define("PARTIAL_PACKETS", partialPackets)
        .define("SCRATCH_BYTES", scratchBytes)
        .define("WARPS", WARPS)
        .define("PRODUCERS", PRODUCERS)
        .define("PROFILED", tuning.profiled())
        .define("IN_FLIGHT", inFlight(tuning, slotBytes))
        .define("PLAIN_COPIES", tuning.plainCopies());
  }

  private static int packets(Tensor matrix, int room) {
    return Math.ceilDiv(
        Layout.tiles(matrix), Math.max(1, room / Layout.tileBytes(matrix.format())));
  }

  private static int packetBytes(Tensor matrix, int room) {
    return Math.ceilDiv(Layout.tiles(matrix), packets(matrix, room))
        * Layout.tileBytes(matrix.format());
  }

  // One row in each encoding that the step's matrices need, as inputs.cuh lays them out.
  private static int inputBytes(Step.Linear step) {
    var groups = new HashMap<Integer, Integer>();
    for (Step.Product product : step.products()) {
      for (Tensor matrix : product.matrices()) {
        int groupBytes =
            matrix.format().isQuantised() ? 50 : matrix.format() == WeightFormat.BF16 ? 80 : 144;
        groups.merge(
            groupBytes, Layout.tiles(matrix) * Layout.tileColumns(matrix.format()) / 32, Math::max);
      }
    }
    return groups.entrySet().stream().mapToInt(entry -> entry.getKey() * entry.getValue()).sum();
  }
}
