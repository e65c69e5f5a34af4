package dev.adder.cuda;

import dev.adder.program.Buffer;
import dev.adder.program.Program;
import java.util.Optional;
import java.util.stream.Stream;

/** How the megakernel divides a card among a program's work, for some number of rows. */
record DecodeShape(Scratch scratch, int scratchBytes, int slots, Tuning tuning) {
  static final int WARPS = 8;
  private static final int PRODUCERS = 4;
  private static final int STATIC_SHARED_BYTES = 6144;

  /** Returns the shape, unless the rows' inputs leave too little shared memory for weights. */
  static Optional<DecodeShape> of(Layout layout, Gpu.Card card, Tuning tuning, int rows) {
    Program program = layout.program();
    if (!program.isCausal()) return Optional.empty();
    // Every block must write part of the stream, and of what experts exchange.
    int grid =
        program.mixtures().stream()
            .mapToInt(mixture -> mixture.used() * Layout.panels(mixture.inner()))
            .reduce(
                Math.min(card.multiprocessors(), Layout.panels(streamWidth(program))), Math::min);
    int slotBytes =
        Stream.concat(
                program.matrices().stream(),
                program.mixtures().stream().flatMap(mixture -> mixture.typicalMatrices().stream()))
            .mapToInt(
                matrix ->
                    Scratch.packetTiles(matrix, tuning.packetBytes())
                        * Layout.tileBytes(matrix.format()))
            .max()
            .orElseThrow();
    int shared =
        tuning.sharedBytes(card)
            - STATIC_SHARED_BYTES
            - rows
                * (layout.headKinds().stream().mapToInt(kind -> 4 * kind.size()).sum()
                    + (program.mixtures().isEmpty() ? 0 : 256));
    int room = (shared - WARPS * slotBytes) / Layout.ALIGNMENT * Layout.ALIGNMENT;
    Scratch scratch =
        Scratch.of(program, rows, grid, slotBytes, Math.min(room, tuning.scratchBytes()));
    int scratchBytes = scratch.bytes(program);
    int slots = Math.min(64, (shared - scratchBytes) / slotBytes) / PRODUCERS * PRODUCERS;
    // A small ring needs a whole number of slots for each warp; ring.cuh says why.
    if (slots < WARPS + inFlight(tuning, slotBytes)) slots = slots / WARPS * WARPS;
    return slots <= 0
        ? Optional.empty()
        : Optional.of(new DecodeShape(scratch, scratchBytes, slots, tuning));
  }

  // A draft head's input is wider than its stream.
  private static int streamWidth(Program program) {
    return program.outputRows().stream()
        .filter(_ -> program.tokens() == 0)
        .mapToInt(Buffer::width)
        .reduce(program.hiddenSize(), Math::min);
  }

  private static int inFlight(Tuning tuning, int slotBytes) {
    return Math.max(1, tuning.bytesInFlight() / slotBytes / PRODUCERS) * PRODUCERS;
  }

  int rows() {
    return scratch.rows();
  }

  int grid() {
    return scratch.grid();
  }

  int sharedBytes() {
    return slots * scratch.slotBytes() + scratchBytes;
  }

  int threads() {
    return 32 * (WARPS + PRODUCERS);
  }

  Sources defineIn(Sources source) {
    return source
        .define("ROWS", rows())
        .define("GRID", grid())
        .define("SLOT_BYTES", scratch.slotBytes())
        .define("SLOTS", slots)
        .define("PARTIAL_PACKETS", scratch.partialPackets())
        .define("SCRATCH_BYTES", scratchBytes)
        .define("WARPS", WARPS)
        .define("PRODUCERS", PRODUCERS)
        .define("PROFILED", tuning.profiled())
        .define("IN_FLIGHT", inFlight(tuning, scratch.slotBytes()))
        .define("PLAIN_COPIES", tuning.plainCopies());
  }
}
