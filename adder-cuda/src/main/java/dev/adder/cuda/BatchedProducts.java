package dev.adder.cuda;

import dev.adder.backend.Struct;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Launches project.cu, for batches too small to repay expanding the weights. */
final class BatchedProducts {
  static final long[] NOTHING = Abi.GATHER.create().longs();
  private static final int MOST_ROWS = 512;
  private static final int MOST_ROWS_ON_WARP_GROUPS = 1536;
  // Fewer rows wait for the weights, and would only lose by rounded inputs.
  private static final int FEWEST_FP8_ROWS = 65;
  private static final int WIDEST_SMALL_ENCODER = 1024;
  private static final int MOST_SPLITS = 16;
  private static final int LEAST_SPLIT_COLUMNS = 256;
  private static final List<String> PLACES = List.of("a", "b", "c");

  private record Variant(BatchedShape shape, long module) {}

  private final Stepper owner;
  private final List<Variant> variants;
  private final @Nullable Variant forFp8;

  private final int mostRows;
  private final long rounded;
  private final long partials;
  private final long room;
  // The structure Gather of gather.cuh, and what it is for.
  private long[] owed = NOTHING;
  private long[] owedOutputs = {};
  private int owedBlocks;
  private int owedRows;

  /** Takes the size of all inputs in FP8, which is zero if they stay halves. */
  BatchedProducts(Stepper owner, Tuning tuning, long partials, long room, long fp8Bytes) {
    this.owner = owner;
    this.partials = partials;
    this.room = room;
    Gpu.Card card = owner.gpu.card();
    variants =
        Stream.of(
                new BatchedShape(8, 8, card, tuning),
                new BatchedShape(16, 32, card, tuning),
                new BatchedShape(40, 64, card, tuning),
                new BatchedShape(64, BatchedShape.MOST_TOKENS, card, tuning))
            .map(this::compile)
            .toList();
    forFp8 =
        fp8Bytes == 0
            ? null
            : compile(new BatchedShape(64, BatchedShape.MOST_TOKENS, true, card, tuning));

    // An encoder of small matrices gains more by fused biases and activations than by cuBLASLt.
    Program program = owner.layout.program();
    mostRows =
        !variants.getLast().shape.hasWarpGroups()
            ? MOST_ROWS
            : program.isCausal() || program.hiddenSize() > WIDEST_SMALL_ENCODER
                ? MOST_ROWS_ON_WARP_GROUPS
                : Integer.MAX_VALUE;
    rounded = fp8Bytes == 0 ? 0 : owner.gpu.allocate(fp8Bytes);
  }

  private Variant compile(BatchedShape shape) {
    String formats =
        owner.layout.program().products().stream()
            .flatMap(product -> product.matrices().stream())
            .map(Tensor::format)
            .filter(BatchedProducts::takes)
            .distinct()
            .sorted()
            .map(format -> "X(" + format + ")")
            .collect(Collectors.joining(" "));
    long module =
        owner.gpu.module(
            shape
                .declareIn(Sources.forHalvesOf(owner.layout))
                .define("EACH_FORMAT(X)", shape.fp8Inputs() ? "X(FP8_PAIRS)" : formats)
                .include("project.cu")
                .toString());
    return new Variant(shape, module);
  }

  static boolean takes(WeightFormat format) {
    return format != WeightFormat.F32;
  }

  /** Returns the sums that the next kernel must gather before it reads the last products. */
  long[] handOver() {
    long[] taken = owed;
    owed = NOTHING;
    return taken;
  }

  /** Does the same for a kernel that can gather only some outputs. */
  long[] handOver(long... outputs) {
    if (!Arrays.equals(owedOutputs, outputs)) gatherNow();
    return handOver();
  }

  /** Gathers the sums, for a kernel that cannot. */
  void gatherNow() {
    if (!Arrays.equals(owed, NOTHING))
      owner.gpu.launch(owner.eagerKernel("gather", 0), owedBlocks, owedRows, 128, handOver());
  }

  /**
   * Queues a step's products into their outputs, unless it says that there are too many rows for
   * that.
   */
  boolean project(
      List<Step.Product> products, long input, int rows, long[] outputs, Gpu.Output kind) {
    var matrices = new ArrayList<Tensor>(PLACES.size());
    products.forEach(product -> matrices.addAll(product.matrices()));
    Variant variant = variantFor(matrices, rows, products.getFirst().output());
    if (variant == null) return false;
    BatchedShape shape = variant.shape;
    Tensor first = matrices.getFirst();
    boolean gated = products.getFirst().factor() != null;
    boolean paired = gated && matrices.getLast().format() == first.format();
    Struct.Value job =
        Abi.PROJECTING
            .create()
            .set("input", input)
            .set("columns", first.columns())
            .set("paired", paired);
    int blocks = 0;
    for (int i = 0; i < matrices.size(); i++) {
      Tensor matrix = matrices.get(i);
      job.set(
          PLACES.get(i),
          Abi.MATRIX
              .create()
              .set("at", owner.matrix(matrix))
              .set("format", matrix.format().code())
              .set("rows", matrix.rows()));
      blocks += Math.ceilDiv(matrix.rows(), BatchedShape.ROWS);
    }
    int width = blocks * BatchedShape.ROWS;
    if (paired) blocks = Math.ceilDiv(first.rows(), BatchedShape.ROWS / 2);
    blocks *= Math.ceilDiv(rows, shape.tokens());
    long mostSplits =
        Math.min(
            room / (4L * rows * width),
            Math.clamp(first.columns() / LEAST_SPLIT_COLUMNS, 1, MOST_SPLITS));
    int splits = Math.clamp(mostSplits, 1, Math.max(1, shape.places() / blocks));
    boolean leavesSums = splits > 1 || gated && !paired;
    if (leavesSums && mostSplits == 0) return false;
    long[] sums =
        gather(products, outputs, kind)
            .set("tokens", rows)
            .set("width", width)
            .set("splits", splits)
            .set("partials", leavesSums ? partials : 0)
            .longs();
    if (shape.fp8Inputs()) round(variant, input, rows, first.columns(), job);
    owner.gpu.launchWith(
        owner.eagerKernel(variant.module, "project", shape.sharedBytes()),
        blocks,
        splits,
        BatchedShape.THREADS,
        List.of(job.longs(), sums));
    if (leavesSums) {
      owed = sums;
      owedOutputs = outputs;
      owedBlocks = Math.ceilDiv(width / (gated ? 8 : 4), 128);
      owedRows = rows;
    }
    return true;
  }

  private @Nullable Variant variantFor(List<Tensor> matrices, int rows, Buffer output) {
    boolean allFp8 =
        forFp8 != null && rows >= FEWEST_FP8_ROWS && !owner.layout.program().isLogits(output);
    for (Tensor matrix : matrices) allFp8 &= matrix.format() == WeightFormat.FP8;
    if (allFp8) return forFp8;
    for (Variant variant : variants) {
      if (rows <= variant.shape.tokens()) return variant;
    }
    return rows <= mostRows ? variants.getLast() : null;
  }

  private void round(Variant variant, long input, int rows, int columns, Struct.Value job) {
    long scales = rounded + (long) rows * columns;
    owner.gpu.launch(
        owner.eagerKernel(variant.module, "round_rows", 0),
        rows,
        1,
        Stepper.THREADS,
        input,
        rounded,
        scales,
        columns / 8);
    job.set("input", rounded).set("scales", scales).set("columns", columns / 2);
  }

  // Products that share a step differ only in their weights and biases.
  private Struct.Value gather(List<Step.Product> products, long[] outputs, Gpu.Output kind) {
    Step.Product first = products.getFirst();
    Struct.Value gather =
        Abi.GATHER
            .create()
            .set("activation", first.activation().code())
            .set("output", kind.code())
            .set("gated", first.factor() != null)
            .setFloat("scale", first.scale());
    for (int i = 0; i < products.size(); i++)
      gather.set(
          PLACES.get(i),
          Abi.GATHERED
              .create()
              .set("out", outputs[i])
              .set("bias", owner.vector(products.get(i).projection().bias()))
              .set("stride", Buffer.padded(products.get(i).output().width())));
    return gather;
  }
}
