package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.ExpertStacks;
import dev.adder.backend.PageLayout;
import dev.adder.program.Buffer;
import dev.adder.program.GridStep;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Projection;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Where a program's weights and cache lie on a device; tiles.cuh and heads.cuh say how. */
final class Layout {
  static final int PANEL = 8;
  static final int ALIGNMENT = 256;
  private static final long FREQUENCIES_BYTES = 8 * Heads.MAX_SIZE;

  private final Program program;

  private final boolean bf16;
  private final List<Rotary> rotaries;
  private final Map<Tensor, Long> matrices = new LinkedHashMap<>();
  private final Map<Tensor, Long> vectors = new LinkedHashMap<>();
  private final Map<Buffer, ExpertStacks> stacks = new HashMap<>();
  private final Map<Buffer, Integer> stateOffsets = new HashMap<>();
  private final PageLayout pages;
  private long bytes;

  Layout(Program program) {
    this.program = program;
    rotaries = program.rotaries();
    // Models that normalise each block's output let values grow past F16's range before that.
    bf16 =
        program.hasGrids()
            || program.denseType() == WeightFormat.BF16
            || program.steps().stream()
                    .anyMatch(
                        step ->
                            step instanceof Step.Elementwise elementwise
                                && elementwise.norm() != null
                                && !elementwise.onlyNormalises())
                && program.matrices().stream()
                    .noneMatch(matrix -> matrix.format() == WeightFormat.F16)
                && program.denseType() != WeightFormat.F32;
    // The rotary frequencies come first, so an offset of zero can mean "none".
    bytes = FREQUENCIES_BYTES * Math.max(1, rotaries.size());
    program.steps().forEach(this::place);
    pages = PageLayout.of(program, this::slotBytes);
  }

  private void place(Step step) {
    switch (step) {
      case Step.Experts experts -> {
        ExpertStacks own = ExpertStacks.of(experts.mixture());
        stacks.put(experts.scores(), own);
        own.all().forEach(this::place);
        Stream.of(
                experts.norm().weight(),
                experts.mixture().routing().preferences(),
                experts.mixture().routing().gains())
            .forEach(this::placeVector);
        return;
      }
      case Step.Embed embed ->
          Stream.of(embed.tokens(), embed.positions(), embed.types()).forEach(this::placeMatrix);
      case Step.Linear _, GridStep _ -> step.products().forEach(this::place);

      default -> {}
    }
    if (step.stateFloats() > 0)
      stateOffsets.put(step.writes().getFirst(), Math.toIntExact(program.stateOffset(step)));
    step.tensors().stream()
        .filter(tensor -> !matrices.containsKey(tensor))
        .forEach(this::placeVector);
  }

  // Grids have so many rows that their matrices lie ready for the tensor cores, or else as FP32.
  private void place(Step.Product product) {
    for (Tensor matrix : product.matrices()) {
      if (program.hasGrids())
        matrices.computeIfAbsent(
            matrix,
            _ ->
                take(
                    (product.precise() ? 4L : 2L)
                        * Buffer.padded(matrix.rows())
                        * Buffer.padded(matrix.columns())));
      else placeMatrix(matrix);
    }
  }

  private void place(Projection projection) {
    placeMatrix(projection.weight());
    placeVector(projection.bias());
  }

  private long slotBytes(Step.Attention step) {
    int scaleBits = cacheBits() == 16 ? 0 : 4 * cacheBits();
    return 2L
        * Batch.PAGE
        * step.heads().keys()
        * HeadKind.of(step).padded()
        / 32
        * (32 * cacheBits() + scaleBits)
        / 8;
  }

  private void placeMatrix(@Nullable Tensor matrix) {
    if (matrix != null)
      matrices.computeIfAbsent(
          matrix,
          _ -> take((long) panels(matrix.rows()) * tiles(matrix) * tileBytes(matrix.format())));
  }

  private void placeVector(@Nullable Tensor vector) {
    if (vector != null)
      vectors.computeIfAbsent(vector, _ -> take(4L * Buffer.padded(vector.columns())));
  }

  private long take(long length) {
    long start = bytes;
    bytes += aligned(length);
    return start;
  }

  static long aligned(long length) {
    return Math.ceilDiv(length, ALIGNMENT) * ALIGNMENT;
  }

  static int panels(int rows) {
    return Math.ceilDiv(rows, PANEL);
  }

  static int tileColumns(WeightFormat format) {
    return 4 * Math.max(32, format.blockWeights());
  }

  static int tileBytes(WeightFormat format) {
    return (int) format.bytes((long) PANEL * tileColumns(format));
  }

  /** Returns the groups of 32 columns in a row, with its padding. */
  static int groups(Tensor matrix) {
    return tiles(matrix) * tileColumns(matrix.format()) / 32;
  }

  static int tiles(Tensor matrix) {
    return Math.ceilDiv(matrix.columns(), tileColumns(matrix.format()));
  }

  Program program() {
    return program;
  }

  List<HeadKind> headKinds() {
    return program.attentionsAndLikenesses().stream().map(HeadKind::of).distinct().toList();
  }

  long frequencies(@Nullable Rotary rotary) {
    return rotary == null ? 0 : FREQUENCIES_BYTES * rotaries.indexOf(rotary);
  }

  /** Returns the number that kernels know a step's KV slot by. */
  int slot(Step.Attention step) {
    PageLayout.Place place = pages.place(step.slot());
    return (int) (place.offset() / ALIGNMENT) * partsOfPage() + (place.slides() ? 1 : 0);
  }

  ExpertStacks stacks(Step.Experts step) {
    return requireNonNull(stacks.get(step.scores()));
  }

  int stateOffset(Step step) {
    return requireNonNull(stateOffsets.get(step.writes().getFirst()));
  }

  /** Returns the bits of a cached key's or value's dimension, not counting scales. */
  int cacheBits() {
    return program.roundedCache() == null
        ? 16
        : program.roundedCache() == WeightFormat.Q8_0 ? 8 : 4;
  }

  /** Says whether halves are BF16 rather than F16. */
  boolean isBf16() {
    return bf16;
  }

  Set<Tensor> tiledMatrices() {
    return program.hasGrids() ? Set.of() : matrices.keySet();
  }

  Set<Tensor> vectors() {
    return vectors.keySet();
  }

  /** Returns the size of the arena of weights. */
  long bytes() {
    return bytes;
  }

  long matrix(@Nullable Tensor matrix) {
    return matrix == null ? 0 : requireNonNull(matrices.get(matrix));
  }

  long vector(@Nullable Tensor vector) {
    return vector == null ? 0 : requireNonNull(vectors.get(vector));
  }

  long normWeight(@Nullable Norm norm) {
    return norm == null ? 0 : vector(norm.weight());
  }

  PageLayout pages() {
    return pages;
  }

  /** Returns how many addresses a page has in a table. */
  int partsOfPage() {
    return pages.windowBytes() > 0 ? 2 : 1;
  }
}
