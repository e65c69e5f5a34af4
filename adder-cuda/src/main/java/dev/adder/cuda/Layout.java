package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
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

  private final Program program;

  private final Heads heads;
  private final @Nullable Rotary rotary;
  private final boolean bf16;
  private final int slots;
  private final Map<Tensor, Long> matrices = new LinkedHashMap<>();
  private final Map<Tensor, Long> vectors = new LinkedHashMap<>();
  // The rotary frequencies come first, so an offset of zero can mean "none".
  private long bytes = 4 * Heads.MAX_SIZE;

  Layout(Program program) {
    this.program = program;

    List<Step.Attention> attentions = program.attentions();
    heads = attentions.getFirst().heads();
    rotary = program.rotaries().stream().findFirst().orElse(null);
    bf16 = program.denseType() == WeightFormat.BF16;
    slots = attentions.size();
    if (heads.size() % 2 != 0 || heads.size() > 256) {
      throw Status.UNSUPPORTED.error(
          "The CUDA kernels need heads of an even size up to 256, not %d. Use --device cpu.",
          heads.size());
    }
    program.steps().forEach(this::place);
  }

  private void place(Step step) {
    switch (step) {
      case Step.Experts _ -> throw Step.Experts.unsupported();
      case Step.Embed embed ->
          Stream.of(embed.tokens(), embed.positions()).forEach(this::placeMatrix);
      case Step.Normalise normalise -> placeNorm(normalise.norm());
      case Step.Attention attention ->
          Stream.of(attention.queryNorm(), attention.keyNorm()).forEach(this::placeNorm);
      case Step.Linear linear -> {
        placeNorm(linear.norm());
        for (Step.Product product : linear.products()) {
          product.matrices().forEach(this::placeMatrix);
          placeVector(product.projection().bias());
        }
      }
    }
  }

  private void placeNorm(@Nullable Norm norm) {
    if (norm != null) Stream.of(norm.weight(), norm.bias()).forEach(this::placeVector);
  }

  private void placeMatrix(@Nullable Tensor matrix) {
    if (matrix != null)
      matrices.computeIfAbsent(
          matrix,
          _ -> take((long) panels(matrix.rows()) * tiles(matrix) * tileBytes(matrix.format())));
  }

  private void placeVector(@Nullable Tensor vector) {
    if (vector != null) vectors.computeIfAbsent(vector, _ -> take(4L * stride(vector.columns())));
  }

  private long take(long length) {
    long start = bytes;
    bytes += aligned(length);
    return start;
  }

  static long aligned(long length) {
    return Math.ceilDiv(length, ALIGNMENT) * ALIGNMENT;
  }

  /** Returns the values between the rows of an activation. */
  static int stride(int width) {
    return Math.ceilDiv(width, 32) * 32;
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

  static int tiles(Tensor matrix) {
    return Math.ceilDiv(matrix.columns(), tileColumns(matrix.format()));
  }

  Program program() {
    return program;
  }

  Heads heads() {
    return heads;
  }

  @Nullable Rotary rotary() {
    return rotary;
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

  Set<Tensor> matrices() {
    return matrices.keySet();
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

  int paddedHead() {
    return Math.ceilDiv(heads.size(), 64) * 64;
  }

  long pageBytes() {
    int scaleBits = cacheBits() == 16 ? 0 : 4 * cacheBits();
    return 2L
        * Batch.PAGE
        * slots
        * heads.keys()
        * paddedHead()
        / 32
        * (32 * cacheBits() + scaleBits)
        / 8;
  }
}
