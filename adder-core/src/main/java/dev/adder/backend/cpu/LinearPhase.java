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
  private static final int FEWEST_ROWS_FOR_SPANS = 48;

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
  private final int span;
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
    int panels = Stream.of(products).mapToInt(Part::panels).sum();
    int widest =
        step.matrices().stream()
            .mapToInt(matrix -> parts.kernels().span(matrix.format()))
            .min()
            .orElseThrow();
    // Streamed panels are not neighbours, and a gate's sums take twice the cache.
    span =
        parts.weights() instanceof PackedWeights
            ? Math.clamp(
                Math.min(panels / parts.team().size(), only.factor() == null ? widest : widest / 2),
                1,
                widest)
            : 1;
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
    int together = rows < FEWEST_ROWS_FOR_SPANS ? 1 : span;
    int items = 0;
    for (Part part : products) items += Math.ceilDiv(part.panels, together);
    for (int item = team.take(thread, items); item >= 0; item = team.take(thread, items)) {
      if (rows > 1) parts.deadline().check(batch);
      int index = 0;
      int panel = item * together;
      while (panel >= products[index].panels)
        panel -= Math.ceilDiv(products[index++].panels, together) * together;
      project(
          thread, products[index], panel, Math.min(together, products[index].panels - panel), rows);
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

  private void project(int thread, Part part, int first, int panels, int rows) {
    long sums = multiply(thread, part.weight, part.weight.encoding, first, panels, rows, 0);
    long factors =
        part.factor == null
            ? 0
            : multiply(thread, part.factor, part.factor.encoding, first, panels, rows, 1);
    for (int i = 0; i < panels; i++) {
      long own = 4L * Panels.ROWS * rows * i;
      long offset = 4L * Panels.ROWS * (first + i);
      parts
          .kernels()
          .finish(
              sums + own,
              factors == 0 ? 0 : factors + own,
              part.bias == 0 ? 0 : part.bias + offset,
              part.product,
              part.output + offset,
              part.stride,
              rows);
      if (rest != null)
        parts
            .kernels()
            .finish(
                multiply(thread, part.weight, Encoding.INT8_REST, first + i, 1, rows, 1),
                0,
                0,
                rest,
                part.output + offset,
                part.stride,
                rows);
    }
  }

  private long multiply(
      int thread, Matrix matrix, Encoding encoding, int first, int panels, int rows, int which) {
    long sums = parts.workspace().sums(thread, which);
    parts
        .kernels()
        .multiplySpan(
            matrix.format,
            matrix.panels.address(thread, first),
            panels,
            columns,
            parts.workspace().input(thread, encoding, rows),
            rows,
            sums);
    return sums;
  }
}
