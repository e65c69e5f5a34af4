package dev.adder.cuda;

import dev.adder.program.Buffer;
import dev.adder.program.GridStep;
import dev.adder.program.MemoryPlan;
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
  private static final MemoryPlan.Limits VIEWS = new MemoryPlan.Limits(64, 16);

  private final Layout layout;
  private final Set<Buffer> floats = new HashSet<>();
  private final boolean plainCopies;
  private final boolean exact;
  private final boolean allFloats;
  private final long narrowedRowBytes;

  StepPlan(Layout layout, boolean exact, Tuning tuning) {
    plainCopies = tuning.plainCopies();
    this.layout = layout;
    this.exact = exact;
    floats.addAll(layout.program().inputRows());
    floats.addAll(layout.program().outputRows());
    boolean grids = layout.program().hasGrids();
    allFloats = !grids && (exact || !layout.program().isCausal() && !suits(layout));
    for (Step step : layout.program().steps())
      floats.addAll(grids ? floatsOverGrids(step) : floatsOf(step));
    // One launch writes all of a step's products.
    for (Step.Linear step : grids ? List.<Step.Linear>of() : layout.program().linears()) {
      if (step.writes().stream().anyMatch(floats::contains)) floats.addAll(step.writes());
    }
    narrowedRowBytes =
        layout.program().attentionsAndLikenesses().stream()
            .flatMap(step -> step.reads().stream())
            .filter(floats::contains)
            .mapToLong(buffer -> 2 * buffer.size())
            .max()
            .orElse(0);
  }

  private static List<Buffer> floatsOf(Step step) {
    return switch (step) {
      case Step.Embed _, Step.Normalise _, Step.Experts _ -> step.buffers();
      case Step.Elementwise it when it.norm() != null -> step.buffers();
      case Step.Shrink _ -> step.writes();
      default -> List.of();
    };
  }

  private static List<Buffer> floatsOverGrids(Step step) {
    if (step instanceof GridStep.Prepend) return step.reads();
    if (step.products().stream().anyMatch(Step.Product::precise)) return step.buffers();
    return step.products().stream().anyMatch(Step.Product::accumulate) ? step.writes() : List.of();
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

  /** Says whether every buffer is, as in exact mode and in an encoder of FP32 weights. */
  boolean isAllFloats() {
    return allFloats;
  }

  static int expandedRows(Tensor matrix) {
    return Math.min(
        Buffer.padded(matrix.rows()),
        Math.max(
            32, (int) (MOST_EXPANDED_BYTES / 2 / Buffer.padded(matrix.columns())) / 256 * 256));
  }

  long rowBytes(Buffer buffer) {
    return (holdsFloats(buffer) ? 4L : 2L) * buffer.size();
  }

  MemoryPlan memory(int rows) {
    return new MemoryPlan(layout.program(), rows, layout.program().uses(), this::rowBytes, VIEWS);
  }

  long normedRowBytes() {
    return floats.stream()
        .mapToLong(buffer -> rowBytes(buffer) / (allFloats ? 1 : 2))
        .max()
        .orElseThrow();
  }

  /** Returns the room for a row of attention's input as halves, or zero if all are held so. */
  long narrowedRowBytes() {
    return narrowedRowBytes;
  }

  long factorRowBytes() {
    return layout.program().products().stream()
        .filter(product -> product.factor() != null)
        .mapToLong(product -> rowBytes(product.output()))
        .max()
        .orElse(64);
  }

  /** Returns the room for a row of inputs in FP8 and its scale, or zero if no weights are in it. */
  long fp8RowBytes() {
    return layout.program().products().stream()
        .flatMap(product -> product.matrices().stream())
        .filter(matrix -> matrix.format() == WeightFormat.FP8)
        .mapToLong(matrix -> matrix.columns() + 4L)
        .max()
        .orElse(0);
  }

  long expandedBytes() {
    return layout.program().matrices().stream()
        .mapToLong(
            matrix ->
                (allFloats && !exact ? 4L * matrix.rows() : 2L * expandedRows(matrix))
                    * Buffer.padded(matrix.columns()))
        .reduce(LEAST_EXPANDED_BYTES, Math::max);
  }

  long bytes(int rows) {
    MemoryPlan memory = memory(rows);
    if (layout.program().hasGrids())
      return memory.bytes() + GridSteps.bytes(layout.program(), memory) + CublasLt.WORKSPACE_BYTES;
    return memory.bytes()
        + rows
            * (normedRowBytes()
                + factorRowBytes()
                + 3 * narrowedRowBytes
                + fp8RowBytes()
                + Abi.CARRIED.bytes()
                + Mixtures.rowBytes(layout.program()))
        + expandedBytes()
        + CublasLt.WORKSPACE_BYTES;
  }

  String source() {
    Program program = layout.program();
    Sources source = Sources.of(layout);
    if (program.hasGrids())
      return source.define("PLAIN_COPIES", plainCopies ? 1 : 0).include("views.cu").toString();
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
    source.include(allFloats ? "encoder.cu" : "prefill.cu");
    embeds.stream()
        .map(
            embed ->
                "EMBED("
                    + DecodePlan.format(embed.tokens())
                    + ", "
                    + DecodePlan.format(embed.positions())
                    + ", "
                    + DecodePlan.format(embed.types())
                    + ")")
        .distinct()
        .forEach(source::line);
    program.matrices().stream()
        .map(Tensor::format)
        .distinct()
        .sorted()
        .forEach(format -> source.line("EXPAND(" + format + ")"));

    return source.toString();
  }
}
