package dev.adder.cuda;

import dev.adder.program.Mixture;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.HashMap;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** How the megakernel divides a card among a program's work, for some number of rows. */
record DecodeShape(
    int rows,
    int grid,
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
  private static final int ROW_PADDING_BYTES = 160;
  private static final int DELTA_BYTES = 26 << 10;

  /** Returns the shape, unless the rows' inputs leave too little shared memory for weights. */
  static Optional<DecodeShape> of(Layout layout, Gpu.Card card, Tuning tuning, int rows) {
    Program program = layout.program();
    // Every block must write part of the stream, and of what experts exchange.
    int grid =
        program.mixtures().stream()
            .mapToInt(mixture -> mixture.used() * Layout.panels(mixture.inner()))
            .reduce(
                Math.min(
                    card.multiprocessors(),
                    Layout.panels(program.steps().getFirst().buffers().getFirst().width())),
                Math::min);
    int slotBytes =
        Stream.concat(
                program.matrices().stream(),
                program.mixtures().stream().flatMap(mixture -> mixture.typicalMatrices().stream()))
            .mapToInt(matrix -> packetBytes(matrix, tuning.packetBytes()))
            .max()
            .orElseThrow();
    int partialPackets =
        Stream.concat(
                program.products().stream().map(Step.Product::matrices),
                program.mixtures().stream().map(Mixture::typicalMatrices))
            .mapToInt(
                matrices -> matrices.stream().mapToInt(matrix -> packets(matrix, slotBytes)).sum())
            .reduce(Math.max(64, 192 / rows), Math::max);
    int scratch =
        (int)
            Layout.aligned(
                program.steps().stream()
                    .mapToInt(step -> scratchBytes(step, rows, grid, rows * 32 * partialPackets))
                    .reduce(CHOICE_BYTES, Math::max));
    int shared =
        (tuning.plainCopies()
                ? Math.min(card.sharedBytes(), SMALL_CARD_SHARED_BYTES)
                : card.sharedBytes())
            - STATIC_SHARED_BYTES
            - rows
                * (layout.headKinds().stream().mapToInt(kind -> 4 * kind.size()).sum()
                    + (program.mixtures().isEmpty() ? 0 : 256));
    int slots = Math.min(64, (shared - scratch) / slotBytes) / PRODUCERS * PRODUCERS;
    // A small ring needs a whole number of slots for each warp; ring.cuh says why.
    if (slots < WARPS + inFlight(tuning, slotBytes)) slots = slots / WARPS * WARPS;
    return slots <= 0
        ? Optional.empty()
        : Optional.of(
            new DecodeShape(rows, grid, slotBytes, slots, partialPackets, scratch, tuning));
  }

  private static int scratchBytes(Step step, int rows, int grid, int partialBytes) {
    return switch (step) {
      case Step.Linear linear ->
          partialBytes
              + rows * (inputBytes(linear.matrices()) + (rows == 1 ? 0 : ROW_PADDING_BYTES));
      case Step.Experts experts -> {
        Mixture.Expert first = experts.mixture().experts().getFirst();
        yield partialBytes
            + Math.max(
                inputBytes(List.of(first.gate().weight())),
                experts.mixture().used() * inputBytes(List.of(first.down().weight())));
      }
      case Step.Attention attention -> {
        HeadKind kind = HeadKind.of(attention);
        yield 4
            * (kind.padded() + 4)
            * Math.max(
                Math.min(kind.setHeads(), attention.heads().group()) * 9,
                Math.min(rows, 2) * (kind.splits(grid, rows) + 2 * rows));
      }
      case Step.Delta _ -> DELTA_BYTES;
      case Step.Embed _, Step.Normalise _, Step.Blend _, Step.Convolve _ -> 0;
    };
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
  private static int inputBytes(List<Tensor> matrices) {
    var groups = new HashMap<Integer, Integer>();
    for (Tensor matrix : matrices) {
      int groupBytes =
          matrix.format().isQuantised() ? 50 : matrix.format() == WeightFormat.BF16 ? 80 : 144;
      groups.merge(groupBytes, Layout.groups(matrix), Math::max);
    }
    return groups.entrySet().stream().mapToInt(entry -> entry.getKey() * entry.getValue()).sum();
  }
}
