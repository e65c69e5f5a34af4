package dev.adder.cuda;

import dev.adder.backend.Struct;
import dev.adder.program.Activation;
import dev.adder.program.Buffer;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Launches narrow.cuh's product, for batches too small to repay expanding the weights. */
final class NarrowProducts {
  static final int MOST_TOKENS = 192;

  static final int BLOCK_ROWS = 128;
  static final int BLOCK_TOKENS = 64;
  static final int STAGES = 4;
  static final int SHARED_BYTES = STAGES * 16 * (8 * BLOCK_TOKENS + 8 + 8 * BLOCK_ROWS);
  private static final int BLOCKS_A_MULTIPROCESSOR = 2;
  private static final int MOST_SPLITS = 16;
  static final long[] NOTHING = Abi.GATHER.create().longs();
  private static final List<String> GATHERED = List.of("a", "b", "c");

  private final Stepper owner;
  private final long partials;
  private final long room;
  // The structure Gather of gather.cuh, and a grid for it.
  private long[] owed = NOTHING;
  private int owedBlocks;
  private int owedRows;

  NarrowProducts(Stepper owner, long partials, long room) {
    this.owner = owner;
    this.partials = partials;
    this.room = room;
  }

  /** Returns the sums that the next kernel must gather before it reads the last products. */
  long[] handOver() {
    long[] taken = owed;
    owed = NOTHING;
    return taken;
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
    var matrices = new ArrayList<Tensor>(3);
    products.forEach(product -> matrices.addAll(product.matrices()));
    int width = 0;
    int tiles = MOST_SPLITS;
    boolean alike = true;
    for (Tensor matrix : matrices) {
      width += blocks(matrix) * BLOCK_ROWS;
      tiles = Math.min(tiles, Layout.tiles(matrix));
      alike &= matrix.format() == matrices.getFirst().format();
    }
    int turns = Math.ceilDiv(rows, BLOCK_TOKENS);
    long splitBytes = 4L * rows * width;
    if (rows > MOST_TOKENS || splitBytes > room) return false;
    int places = BLOCKS_A_MULTIPROCESSOR * owner.gpu.card().multiprocessors();
    int splits =
        Math.clamp(Math.min(places / (turns * width / BLOCK_ROWS), room / splitBytes), 1, tiles);
    Step.Product first = products.getFirst();
    if (splits == 1
        && alike
        && first.factor() != null
        && first.projection().bias() == null
        && first.scale() == 1
        && kind == Gpu.Output.TO_HALVES) {
      multiply(matrices, input, outputs[0], rows, 0, 1, first.activation());
      return true;
    }
    long to = partials;
    for (int i = 0; i < (alike ? 1 : matrices.size()); i++) {
      to +=
          4L
              * BLOCK_ROWS
              * multiply(
                  alike ? matrices : matrices.subList(i, i + 1),
                  input,
                  to,
                  rows,
                  width,
                  splits,
                  Activation.IDENTITY);
    }
    owe(products, outputs, kind, rows, width, splits);
    return true;
  }

  // Returns the blocks of outputs.
  private int multiply(
      List<Tensor> matrices,
      long input,
      long to,
      int rows,
      int width,
      int splits,
      Activation gate) {
    Tensor first = matrices.getFirst();
    long[] parameters = {0, 0, 0, 0, 0, 0, input, to, first.columns(), rows, width, gate.code()};
    int blocks = 0;
    for (int i = 0; i < matrices.size(); i++) {
      parameters[i] = owner.matrix(matrices.get(i));
      parameters[3 + i] = matrices.get(i).rows();
      blocks += blocks(matrices.get(i));
    }
    owner.gpu.launch(
        owner.eagerKernel("narrow_" + first.format(), SHARED_BYTES),
        blocks * Math.ceilDiv(rows, BLOCK_TOKENS),
        splits,
        128,
        parameters);
    return blocks;
  }

  // Products that share a step differ only in their weights and biases.
  private void owe(
      List<Step.Product> products,
      long[] outputs,
      Gpu.Output kind,
      int rows,
      int width,
      int splits) {
    Step.Product first = products.getFirst();
    boolean gated = first.factor() != null;
    Struct.Value gather =
        Abi.GATHER
            .create()
            .set("splits", splits)
            .set("tokens", rows)
            .set("width", width)
            .set("activation", first.activation().code())
            .set("output", kind.code())
            .set("gated", gated)
            .setFloat("scale", first.scale())
            .set("partials", partials);
    for (int i = 0; i < products.size(); i++)
      gather.set(
          GATHERED.get(i),
          Abi.GATHERED
              .create()
              .set("out", outputs[i])
              .set("bias", owner.vector(products.get(i).projection().bias()))
              .set("stride", Buffer.padded(products.get(i).output().width())));
    owed = gather.longs();
    owedBlocks = Math.ceilDiv(width / (gated ? 8 : 4), 128);
    owedRows = rows;
  }

  private static int blocks(Tensor matrix) {
    return Math.ceilDiv(matrix.rows(), BLOCK_ROWS);
  }
}
