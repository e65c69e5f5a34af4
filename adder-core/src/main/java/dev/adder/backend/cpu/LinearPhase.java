package dev.adder.backend.cpu;

import dev.adder.backend.Batch;
import dev.adder.program.Activation;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Normalises and encodes the input once, then shares out the panels of every product. */
final class LinearPhase implements Phase {
  private static final int OUTLIER = 8;

  private record Matrix(WeightFormat format, Encoding encoding, PanelStore.Panel panels) {}

  private record Part(
      Step.Product product,
      Matrix weight,
      @Nullable Matrix factor,
      long bias,
      long output,
      int stride,
      int panels) {}

  private final CpuRunner.Parts parts;
  private final @Nullable BoundNorm norm;
  private final int columns;
  private final long input;
  private final long inputRowBytes;
  private final Encoding[] encodings;
  private final Part[] products;
  private final int panels;
  // Adds the product with what the first encoding rounded away, where there is such a second pass.
  private final Step.@Nullable Product rest;

  LinearPhase(Step.Linear step, CpuRunner.Parts parts) {
    this.parts = parts;
    norm = BoundNorm.of(step.norm(), parts.kernels(), parts.memory());
    columns = step.input().width();
    input = parts.workspace().address(step.input());
    inputRowBytes = Workspace.rowBytes(step.input());
    encodings = encodings(step, parts.kernels()).toArray(Encoding[]::new);
    Step.Product only = step.products().getFirst();
    rest =
        encodings[encodings.length - 1] == Encoding.INT8_REST
            ? new Step.Product(
                only.projection(), only.activation(), only.scale(), null, true, only.output())
            : null;
    products = step.products().stream().map(product -> bind(product, parts)).toArray(Part[]::new);
    panels = Stream.of(products).mapToInt(Part::panels).sum();
  }

  /** Returns the forms in which a step's input is multiplied. */
  static List<Encoding> encodings(Step.Linear step, Kernels kernels) {
    List<Encoding> all =
        step.matrices().stream()
            .map(matrix -> kernels.encoding(matrix.format()))
            .distinct()
            .toList();
    return all.equals(List.of(Encoding.INT8)) && isHeadAfterOutliers(step)
        ? List.of(Encoding.INT8, Encoding.INT8_REST)
        : all;
  }

  // GPT-2's last norm makes a few inputs so large that eight bits leave little of their neighbours.
  private static boolean isHeadAfterOutliers(Step.Linear step) {
    Step.Product product = step.products().getFirst();
    if (step.norm() == null
        || step.products().size() > 1
        || product.activation() != Activation.IDENTITY) return false;
    float[] gains = step.norm().weight().values();
    double[] sizes =
        IntStream.range(0, gains.length).mapToDouble(i -> Math.abs(gains[i])).sorted().toArray();
    return sizes[sizes.length - 1] > OUTLIER * sizes[sizes.length / 2];
  }

  private static Part bind(Step.Product product, CpuRunner.Parts parts) {
    Tensor weight = product.projection().weight();
    return new Part(
        product,
        bind(weight, parts),
        product.factor() == null ? null : bind(product.factor(), parts),
        parts.memory().vector(product.projection().bias()),
        parts.workspace().address(product.output()),
        Workspace.stride(product.output()),
        Panels.count(weight));
  }

  private static Matrix bind(Tensor matrix, CpuRunner.Parts parts) {
    return new Matrix(
        matrix.format(), parts.kernels().encoding(matrix.format()), parts.weights().panels(matrix));
  }

  @Override
  public void run(int thread, Batch batch, int rows) {
    Team team = parts.team();
    if (rows == 1) {
      // Each thread encodes the row for itself, which is quicker than a barrier.
      encode(thread, 0, 1);
    } else {
      for (int row = team.shareStart(thread, rows); row < team.shareStart(thread + 1, rows); row++)
        encode(thread, row, rows);
      team.barrier();
    }
    for (int item = team.take(thread, panels); item >= 0; item = team.take(thread, panels)) {
      if (rows > 1) parts.deadline().check(batch);
      int index = 0;
      int panel = item;
      while (panel >= products[index].panels) panel -= products[index++].panels;
      project(thread, products[index], panel, rows);
    }
  }

  private void encode(int thread, int row, int rows) {
    long values = input + row * inputRowBytes;
    if (norm != null) {
      norm.apply(values, parts.workspace().row(thread));
      values = parts.workspace().row(thread);
    }
    for (Encoding encoding : encodings)
      parts
          .kernels()
          .encode(
              encoding,
              values,
              columns,
              parts.workspace().input(thread, encoding, rows),
              row,
              rows);
  }

  private void project(int thread, Part part, int panel, int rows) {
    long sums = multiply(thread, part.weight, part.weight.encoding, panel, rows, 0);
    long factors =
        part.factor == null
            ? 0
            : multiply(thread, part.factor, part.factor.encoding, panel, rows, 1);
    long offset = 4L * Panels.ROWS * panel;
    parts
        .kernels()
        .finish(
            sums,
            factors,
            part.bias == 0 ? 0 : part.bias + offset,
            part.product,
            part.output + offset,
            part.stride,
            rows);
    if (rest != null)
      parts
          .kernels()
          .finish(
              multiply(thread, part.weight, Encoding.INT8_REST, panel, rows, 0),
              0,
              0,
              rest,
              part.output + offset,
              part.stride,
              rows);
  }

  private long multiply(
      int thread, Matrix matrix, Encoding encoding, int panel, int rows, int which) {
    long sums = parts.workspace().sums(thread, which);
    parts
        .kernels()
        .multiply(
            matrix.format,
            matrix.panels.address(thread, panel),
            columns,
            parts.workspace().input(thread, encoding, rows),
            rows,
            sums);
    return sums;
  }
}
