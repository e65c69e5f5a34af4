package dev.adder.program;

import dev.adder.Status;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Puts a {@link Step.Shrink} and a {@link Step.Expand} around each linear step that some adapter
 * changes. A batch's rows name the adapters from 1 on.
 */
public final class Adaptation {
  /** The adapters' matrices for one step, which a loop's passes share. */
  private record Stacks(Tensor down, List<Tensor> ups) {}

  private final List<Function<Tensor, Optional<LowRank>>> adapters;
  private final List<Step> steps = new ArrayList<>();
  private final Map<List<Tensor>, Stacks> stacks = new HashMap<>();
  private int buffers;

  private Adaptation(Program program, List<Function<Tensor, Optional<LowRank>>> adapters) {
    this.adapters = adapters;
    buffers =
        program.steps().stream()
            .flatMap(step -> step.buffers().stream())
            .mapToInt(Buffer::id)
            .max()
            .orElseThrow();
  }

  /**
   * Takes for each adapter what it adds to a matrix, if anything. Heads and experts are not asked
   * about.
   */
  public static Program of(Program program, List<Function<Tensor, Optional<LowRank>>> adapters) {
    var adaptation = new Adaptation(program, adapters);
    for (Step step : program.steps()) {
      if (step instanceof Step.Linear linear && !program.isLogits(linear.writes().getFirst()))
        adaptation.add(linear);
      else adaptation.steps.add(step);
    }
    return new Program(
        program.inputs(),
        List.copyOf(adaptation.steps),
        program.outputs(),
        program.maxPositions(),
        program.roundedCache());
  }

  private void add(Step.Linear step) {
    int rank = step.matrices().stream().mapToInt(this::rankOf).max().orElseThrow();
    if (rank == 0) {
      steps.add(step);
      return;
    }
    Step.Product first = step.products().getFirst();
    boolean gated = first.factor() != null;
    // The adapter's part must be in before the activation, which so moves to the expansion.
    boolean ends = gated || first.activation() != Activation.IDENTITY;
    List<Step.Product> products = ends ? bare(first) : step.products();
    List<Step.Product> adapted =
        products.stream()
            .filter(product -> gated || rankOf(product.projection().weight()) > 0)
            .toList();
    Norm norm = step.norm();
    Buffer input = step.input();
    if (norm != null && (norm.centred() || norm.bias() != null)) {
      input = buffer(input.width());
      steps.add(new Step.Normalise(step.input(), norm, input));
      norm = null;
    }
    Tensor gains = norm == null ? null : norm.weight();
    Stacks own =
        stacks.computeIfAbsent(
            step.tensors(),
            _ ->
                new Stacks(
                    down(adapted, rank, gains),
                    adapted.stream().map(product -> up(product, rank)).toList()));
    Buffer shrunk = buffer(rank * adapted.size());
    steps.add(
        new Step.Shrink(
            input, own.down, norm == null ? Step.Shrink.NO_NORM : norm.epsilon(), shrunk));
    steps.add(new Step.Linear(input, norm, products));
    steps.add(
        new Step.Expand(
            shrunk,
            IntStream.range(0, adapted.size())
                .mapToObj(i -> new Step.Expand.Target(adapted.get(i).output(), own.ups.get(i)))
                .toList(),
            first.activation(),
            ends ? first.scale() : 1,
            gated));
  }

  private List<Step.Product> bare(Step.Product product) {
    var bare =
        new ArrayList<>(
            List.of(
                new Step.Product(
                    product.projection(), Activation.IDENTITY, 1, null, false, product.output())));
    if (product.factor() != null)
      bare.add(
          new Step.Product(
              new Projection(product.factor(), null),
              Activation.IDENTITY,
              1,
              null,
              false,
              buffer(product.output().width())));
    return List.copyOf(bare);
  }

  private int rankOf(Tensor matrix) {
    return Math.ceilDiv(
            adapters.stream()
                .mapToInt(adapter -> adapter.apply(matrix).map(LowRank::rank).orElse(0))
                .max()
                .orElse(0),
            4)
        * 4;
  }

  private Buffer buffer(int width) {
    return new Buffer(++buffers, width);
  }

  private Tensor down(List<Step.Product> products, int rank, @Nullable Tensor gains) {
    Tensor first = products.getFirst().projection().weight();
    int stride = Buffer.padded(first.columns());
    return stacked(
        first,
        products.size() * rank * stride,
        (all, adapter) -> {
          float[] factors = (gains == null ? Tensor.filled(first.columns(), 1) : gains).values();
          for (int i = 0; i < products.size(); i++) {
            int start = (adapter * products.size() + i) * rank * stride;
            adapters
                .get(adapter)
                .apply(products.get(i).projection().weight())
                .ifPresent(
                    own ->
                        eachRow(
                            own.down(),
                            (values, row) -> {
                              for (int column = 0; column < values.length; column++)
                                all[start + row * stride + column] =
                                    values[column] * factors[column];
                            }));
          }
        });
  }

  private Tensor up(Step.Product product, int rank) {
    Tensor matrix = product.projection().weight();
    int stride = Buffer.padded(matrix.rows());
    return stacked(
        matrix,
        rank * stride,
        (all, adapter) ->
            adapters
                .get(adapter)
                .apply(matrix)
                .ifPresent(
                    own ->
                        eachRow(
                            own.up(),
                            (values, row) -> {
                              for (int r = 0; r < values.length; r++)
                                all[(adapter * rank + r) * stride + row] =
                                    values[r] * own.scale() * product.scale();
                            })));
  }

  private Tensor stacked(Tensor matrix, int floatsEach, ObjIntConsumer<float[]> fill) {
    long length = (long) floatsEach * adapters.size();
    if (length > Integer.MAX_VALUE / 8)
      throw Status.UNSUPPORTED.error(
          "The adapters of %s take over 1 GB together. Name fewer.", matrix.storedName());
    return Tensor.computed(
        "adapters of " + matrix.name(),
        (int) length,
        () -> {
          float[] all = new float[(int) length];
          for (int adapter = 0; adapter < adapters.size(); adapter++) fill.accept(all, adapter);
          return all;
        });
  }

  private static void eachRow(Tensor matrix, ObjIntConsumer<float[]> visit) {
    var decoder = new RowDecoder(matrix);
    float[] values = new float[matrix.columns()];
    for (int row = 0; row < matrix.rows(); row++) {
      decoder.decode(row, values);
      // Rows of other adapters, and of none, would suffer from a NaN too.
      for (float value : values) {
        if (!Float.isFinite(value))
          throw Status.CORRUPT_MODEL.error(
              "The adapter's %s holds values that are not numbers. Use an earlier checkpoint of"
                  + " it.",
              matrix.storedName());
      }
      visit.accept(values, row);
    }
  }
}
