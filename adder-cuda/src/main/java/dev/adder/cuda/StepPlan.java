package dev.adder.cuda;

import dev.adder.backend.Batch;
import dev.adder.program.ArenaPlan;
import dev.adder.program.Buffer;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.HashSet;
import java.util.Set;

/** The memory and the source of the kernels that run step by step: a prefill's, or exact mode's. */
final class StepPlan {
  // A wider matrix, such as the head, is expanded a part at a time.
  private static final long MOST_EXPANDED_BYTES = 128 << 20;

  // The same memory holds the partial sums of small batches.
  private static final long LEAST_EXPANDED_BYTES = 32 << 20;

  private final Layout layout;
  private final Set<Buffer> residuals = new HashSet<>();
  private final ArenaPlan buffers;
  private final boolean exact;

  StepPlan(Layout layout, boolean exact) {
    this.layout = layout;
    this.exact = exact;
    for (Step step : layout.program().steps()) {
      if (step instanceof Step.Embed embed) residuals.add(embed.output());
      if (step instanceof Step.Normalise normalise) residuals.add(normalise.output());
    }
    buffers = new ArenaPlan(layout.program(), this::rowBytes);
  }

  /**
   * Says whether a program can be prefilled on the tensor cores. FP32 weights would be rounded, so
   * they do not.
   */
  static boolean suits(Layout layout, Gpu.Card card) {
    WeightFormat half = layout.isBf16() ? WeightFormat.BF16 : WeightFormat.F16;
    return flashSharedBytes(layout) <= card.sharedBytes()
        && layout.program().matrices().stream()
            .allMatch(matrix -> matrix.format().isQuantised() || matrix.format() == half);
  }

  static int flashRows(Layout layout) {
    return layout.paddedHead() <= 128 ? 128 : 64;
  }

  static int flashSharedBytes(Layout layout) {
    return 2 * (flashRows(layout) + 2 * Batch.PAGE) * (layout.paddedHead() + 8);
  }

  static int expandedRows(Tensor matrix) {
    return Math.min(
        Layout.stride(matrix.rows()),
        Math.max(
            32, (int) (MOST_EXPANDED_BYTES / 2 / Layout.stride(matrix.columns())) / 256 * 256));
  }

  long rowBytes(Buffer buffer) {
    return (exact || residuals.contains(buffer) ? 4L : 2L) * Layout.stride(buffer.width());
  }

  /** Returns where a buffer starts, for each row that the arena has room for. */
  long offset(Buffer buffer) {
    return buffers.offset(buffer);
  }

  long buffersRowBytes() {
    return buffers.size();
  }

  long normedRowBytes() {
    return residuals.stream()
        .mapToLong(buffer -> rowBytes(buffer) / (exact ? 1 : 2))
        .max()
        .orElseThrow();
  }

  long factorRowBytes() {
    return layout.program().products().stream()
        .filter(product -> product.factor() != null)
        .mapToLong(product -> rowBytes(product.output()))
        .max()
        .orElse(64);
  }

  long expandedBytes() {
    return layout.program().matrices().stream()
        .mapToLong(matrix -> 2L * expandedRows(matrix) * Layout.stride(matrix.columns()))
        .reduce(LEAST_EXPANDED_BYTES, Math::max);
  }

  long bytes(int rows) {
    return rows * (buffersRowBytes() + normedRowBytes() + factorRowBytes())
        + expandedBytes()
        + CublasLt.WORKSPACE_BYTES;
  }

  String source() {
    var embed = (Step.Embed) layout.program().steps().getFirst();
    Sources source =
        Sources.of(layout)
            .define("TOKEN_FORMAT", DecodePlan.format(embed.tokens()))
            .define("POSITION_FORMAT", DecodePlan.format(embed.positions()))
            .include(exact ? "exact.cu" : "prefill.cu");
    if (exact) return source.toString();
    layout.program().matrices().stream()
        .map(Tensor::format)
        .distinct()
        .sorted()
        .forEach(format -> source.line("EXPAND(" + format + ") NARROW(" + format + ")"));
    return source.toString();
  }
}
