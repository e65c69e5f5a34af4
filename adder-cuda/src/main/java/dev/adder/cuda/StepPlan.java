package dev.adder.cuda;

import dev.adder.program.ArenaPlan;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** The memory and the source of the kernels that run step by step: a prefill's, or exact mode's. */
final class StepPlan {
  // A wider matrix, such as the head, is expanded a part at a time.
  private static final long MOST_EXPANDED_BYTES = 128 << 20;

  // The same memory holds the partial sums of small batches.
  private static final long LEAST_EXPANDED_BYTES = 32 << 20;

  private static final int WIDEST_ROUTER = 512;

  private final Layout layout;
  private final Set<Buffer> floats = new HashSet<>();
  private final ArenaPlan buffers;
  private final boolean exact;
  private final boolean allFloats;

  StepPlan(Layout layout, boolean exact) {
    this.layout = layout;
    this.exact = exact;
    floats.addAll(layout.program().inputRows());
    floats.addAll(layout.program().outputRows());
    allFloats = exact || !layout.program().isCausal();
    for (Step step : layout.program().steps()) {
      if (step instanceof Step.Embed embed) floats.add(embed.output());
      if (step instanceof Step.Normalise
          || step instanceof Step.Experts
          || step instanceof Step.Elementwise elementwise && elementwise.norm() != null)
        floats.addAll(step.buffers());
    }
    buffers = new ArenaPlan(layout.program(), this::rowBytes);
  }

  /**
   * Says whether a program can be prefilled on the tensor cores. FP32 weights would be rounded, so
   * they do not; but GGUF widens routers and the like from halves, and those go back.
   */
  static boolean suits(Layout layout) {
    WeightFormat half = layout.isBf16() ? WeightFormat.BF16 : WeightFormat.F16;
    Program program = layout.program();
    return program.denseType() != WeightFormat.F32
        && program.experts().stream()
            .flatMap(expert -> expert.matrices().stream())
            .allMatch(matrix -> matrix.format().isQuantised() || matrix.format() == half)
        && program.matrices().stream()
            .allMatch(
                matrix ->
                    matrix.format().isQuantised()
                        || matrix.format() == half
                        || matrix.format() == WeightFormat.F32
                            && Math.min(matrix.rows(), matrix.columns()) <= WIDEST_ROUTER);
  }

  /**
   * Says whether a buffer is FP32 rather than halves, which only what a norm or a router reads must
   * be.
   */
  boolean holdsFloats(Buffer buffer) {
    return allFloats || floats.contains(buffer);
  }

  static int expandedRows(Tensor matrix) {
    return Math.min(
        Layout.stride(matrix.rows()),
        Math.max(
            32, (int) (MOST_EXPANDED_BYTES / 2 / Layout.stride(matrix.columns())) / 256 * 256));
  }

  long rowBytes(Buffer buffer) {
    return (holdsFloats(buffer) ? 4L : 2L) * Layout.stride(buffer.width());
  }

  /** Returns where a buffer starts, for each row that the arena has room for. */
  long offset(Buffer buffer) {
    return buffers.offset(buffer);
  }

  long buffersRowBytes() {
    return buffers.size();
  }

  long normedRowBytes() {
    return floats.stream()
        .mapToLong(buffer -> rowBytes(buffer) / (allFloats ? 1 : 2))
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
        .mapToLong(
            matrix ->
                (layout.program().isCausal() ? 2L * expandedRows(matrix) : 4L * matrix.rows())
                    * Layout.stride(matrix.columns()))
        .reduce(LEAST_EXPANDED_BYTES, Math::max);
  }

  long bytes(int rows) {
    return rows
            * (buffersRowBytes()
                + normedRowBytes()
                + factorRowBytes()
                + Abi.CARRIED.bytes()
                + Mixtures.rowBytes(layout.program()))
        + expandedBytes()
        + CublasLt.WORKSPACE_BYTES;
  }

  String source() {
    Program program = layout.program();
    Sources source = Sources.of(layout);
    List<Step.Embed> embeds = program.stepsOf(Step.Embed.class);
    if (exact) {
      HeadKind widest =
          layout.headKinds().stream()
              .max(Comparator.comparing(kind -> kind.rotary() != null))
              .orElseThrow();
      Optional<Step.Embed> embed = embeds.stream().findFirst();
      return widest
          .declareIn(source)
          .define("TOKEN_FORMAT", embed.map(it -> it.tokens().format()).orElse(WeightFormat.BF16))
          .define(
              "POSITION_FORMAT", DecodePlan.format(embed.map(Step.Embed::positions).orElse(null)))
          .include("exact.cu")
          .toString();
    }
    source.include(program.isCausal() ? "prefill.cu" : "encoder.cu");
    embeds.stream()
        .map(
            embed ->
                "EMBED("
                    + DecodePlan.format(embed.tokens())
                    + ", "
                    + DecodePlan.format(embed.positions())
                    + ")")
        .distinct()
        .forEach(source::line);
    program.matrices().stream()
        .map(Tensor::format)
        .distinct()
        .sorted()
        .forEach(
            format ->
                source.line(
                    "EXPAND("
                        + format
                        + ")"
                        + (format == WeightFormat.F32 || !program.isCausal()
                            ? ""
                            : " NARROW(" + format + ")")));

    return source.toString();
  }
}
