package dev.adder.cuda;

import dev.adder.program.Mixture;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.List;
import java.util.Map;
import java.util.function.IntUnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The shared memory that the megakernel's phases work in. A phase that would pass the room is cut
 * into passes: a wide input comes in sections, and wide heads are merged a few at a time.
 *
 * @param partialPackets for how many packets' sums there is a place, in each row
 * @param room the bytes that the shortest ring leaves
 */
record Scratch(int rows, int grid, int slotBytes, int partialPackets, int room) {
  /** Stands for an input that needs no sections. */
  static final int WHOLE = 0;

  private static final int CHOICE_BYTES = 8192;
  private static final int ROW_PADDING_BYTES = 160;
  private static final int DELTA_BYTES = 26 << 10;

  static Scratch of(Program program, int rows, int grid, int slotBytes, int room) {
    IntStream ofProducts =
        program.products().stream()
            .mapToInt(
                product ->
                    product.matrices().stream()
                        .mapToInt(matrix -> packets(matrix, slotBytes))
                        .sum());
    IntStream ofExperts =
        program.mixtures().stream()
            .mapToInt(
                mixture -> {
                  Mixture.Expert first = mixture.experts().getFirst();
                  return Math.max(
                      2 * packets(first.gate().weight(), slotBytes),
                      mixture.used() * packets(first.down().weight(), slotBytes));
                });
    int partialPackets =
        IntStream.concat(ofProducts, ofExperts).reduce(Math.max(64, 192 / rows), Math::max);
    return new Scratch(rows, grid, slotBytes, partialPackets, room);
  }

  /** Returns the bytes that a program needs, which pass the room if a phase cannot be cut. */
  int bytes(Program program) {
    return (int)
        Layout.aligned(
            program.steps().stream().mapToInt(this::bytes).reduce(CHOICE_BYTES, Math::max));
  }

  /**
   * Returns the packets in a section of a step's input. Only a lone matrix with no norm has any.
   */
  int sectionPackets(Step.Linear step) {
    return wholeBytes(step) <= room || step.norm() != null || step.matrices().size() > 1
        ? WHOLE
        : sectionPackets(step.matrices().getFirst(), rows);
  }

  /** Does the same for the inputs of the experts' down projections. */
  int sectionPackets(Mixture mixture) {
    return wholeBytes(mixture) <= room ? WHOLE : sectionPackets(down(mixture), 1);
  }

  /** Returns of how many heads a block merges its warps' results at a time. */
  int mergedHeads(HeadKind kind) {
    return evenShare(servedHeads(kind), heads -> attendBytes(kind, heads));
  }

  /** Returns into how many parts attention cuts the positions. */
  int splits(HeadKind kind) {
    int most = Math.min(kind.size() > 256 ? 16 : 32, room / partialBytes(kind) - 2 * rows);
    return Math.clamp(grid / (rows * kind.sets()), 1, Math.max(1, most));
  }

  private int bytes(Step step) {
    return switch (step) {
      case Step.Linear linear ->
          sectionPackets(linear) == WHOLE
              ? wholeBytes(linear)
              : sectionBytes(linear.matrices().getFirst(), rows, sectionPackets(linear));
      case Step.Experts experts -> {
        Mixture mixture = experts.mixture();
        yield Math.max(
            sumBytes() + inputBytes(List.of(mixture.experts().getFirst().gate().weight())),
            sectionPackets(mixture) == WHOLE
                ? wholeBytes(mixture)
                : sectionBytes(down(mixture), 1, sectionPackets(mixture)));
      }
      case Step.CrossAttention it -> bytes(it.likeness());
      case Step.Attention attention -> {
        HeadKind kind = HeadKind.of(attention);
        int team = (splits(kind) + 2 * rows) * partialBytes(kind);
        yield Math.max(
            attendBytes(kind, mergedHeads(kind)), rows > 1 && 2 * team <= room ? 2 * team : team);
      }
      case Step.Delta _ -> DELTA_BYTES;
      case Step.HeadLinear it -> 4 * rows * (it.leading() + it.inputs() + 32 * DecodeShape.WARPS);
      case Step.Expand it -> 4 * rows * it.shrunk().width();
      default -> 0;
    };
  }

  private int sumBytes() {
    return 4 * Layout.PANEL * rows * partialPackets;
  }

  private int wholeBytes(Step.Linear step) {
    return sumBytes() + rows * (inputBytes(step.matrices()) + (rows == 1 ? 0 : ROW_PADDING_BYTES));
  }

  private int wholeBytes(Mixture mixture) {
    return sumBytes() + mixture.used() * inputBytes(List.of(down(mixture)));
  }

  private int sectionPackets(Tensor matrix, int count) {
    return evenShare(packets(matrix, slotBytes), packets -> sectionBytes(matrix, count, packets));
  }

  // As sections.cuh lays them out.
  private int sectionBytes(Tensor matrix, int count, int packets) {
    int groups =
        packets * packetTiles(matrix, slotBytes) * Layout.tileColumns(matrix.format()) / 32;
    int kept = 4 * Layout.PANEL * Math.ceilDiv(Layout.panels(matrix.rows()), grid);
    return sumBytes() + count * (kept + groups * groupBytes(matrix) + 16 + ROW_PADDING_BYTES);
  }

  // Returns the size of each of the fewest even shares of some items that fit the room.
  private int evenShare(int items, IntUnaryOperator bytes) {
    return IntStream.rangeClosed(1, items)
        .map(shares -> Math.ceilDiv(items, shares))
        .filter(share -> bytes.applyAsInt(share) <= room)
        .findFirst()
        .orElse(1);
  }

  private static int attendBytes(HeadKind kind, int mergedHeads) {
    return DecodeShape.WARPS * mergedHeads * partialBytes(kind)
        + 2 * servedHeads(kind) * (kind.padded() + 32);
  }

  private static int servedHeads(HeadKind kind) {
    return Math.min(kind.setHeads(), kind.queries() / kind.keys());
  }

  private static int partialBytes(HeadKind kind) {
    return 4 * (kind.padded() + 4);
  }

  private static Tensor down(Mixture mixture) {
    return mixture.experts().getFirst().down().weight();
  }

  private static int packets(Tensor matrix, int packetBytes) {
    return Math.ceilDiv(
        Layout.tiles(matrix), Math.max(1, packetBytes / Layout.tileBytes(matrix.format())));
  }

  /** Returns the tiles in each of a panel's even packets, of about some size. */
  static int packetTiles(Tensor matrix, int packetBytes) {
    return Math.ceilDiv(Layout.tiles(matrix), packets(matrix, packetBytes));
  }

  // One row in each encoding that some matrices need, as inputs.cuh lays them out.
  private static int inputBytes(List<Tensor> matrices) {
    return encodings(matrices).entrySet().stream()
        .mapToInt(entry -> entry.getKey() * entry.getValue())
        .sum();
  }

  /** Returns how many groups of a row some matrices need, by the size of an encoded group. */
  static Map<Integer, Integer> encodings(List<Tensor> matrices) {
    return matrices.stream()
        .collect(Collectors.toMap(Scratch::groupBytes, Layout::groups, Math::max));
  }

  private static int groupBytes(Tensor matrix) {
    return matrix.format().hasIntegerLevels()
        ? 50
        : matrix.format() == WeightFormat.BF16 ? 80 : 144;
  }
}
