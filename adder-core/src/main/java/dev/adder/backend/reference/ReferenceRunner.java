package dev.adder.backend.reference;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Deadline;
import dev.adder.backend.EmbeddingRows;
import dev.adder.backend.Runner;
import dev.adder.program.Buffer;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Does what each step says: exact weights, FP32 activations, and sums in double precision. */
final class ReferenceRunner implements Runner {
  private final Program program;
  private final Capacity capacity;
  private final Deadline deadline;
  private final ReferenceAttention attention = new ReferenceAttention();
  private final Map<Buffer, float[][]> buffers = new HashMap<>();
  private final List<float[]> logits = new ArrayList<>();

  ReferenceRunner(Program program, Capacity capacity, Deadline deadline) {
    this.program = program;
    this.capacity = capacity;
    this.deadline = deadline;
  }

  @Override
  public String description() {
    return "reference";
  }

  @Override
  public Capacity capacity() {
    return capacity;
  }

  @Override
  public void run(Batch batch) {
    deadline.start();
    buffers.clear();
    for (Step step : program.steps()) {
      deadline.check(batch);
      switch (step) {
        case Step.Embed embed -> {
          var table = new EmbeddingRows(embed);
          fill(
              embed.output(),
              batch,
              row -> table.get(batch.token(row), batch.position(row)).clone());
        }
        case Step.Normalise norm ->
            fill(norm.output(), batch, row -> normalise(rows(norm.input())[row], norm.norm()));
        case Step.Linear linear -> project(linear, batch);
        case Step.Attention heads ->
            fill(
                heads.output(),
                batch,
                row ->
                    attention.attend(
                        heads,
                        rows(heads.queries())[row],
                        rows(heads.keys())[row],
                        rows(heads.values())[row],
                        batch.position(row),
                        batch.pages(row)));
      }
    }
    logits.clear();
    for (int i = 0; i < batch.outputs(); i++)
      logits.add(rows(program.logits())[batch.outputRow(i)]);
  }

  @Override
  public void logits(int output, float[] into) {
    System.arraycopy(logits.get(output), 0, into, 0, program.vocabulary());
  }

  @Override
  public void close() {
    buffers.clear();
  }

  static float[] normalise(float[] x, @Nullable Norm norm) {
    if (norm == null) return x;
    double mean = 0;
    for (int i = 0; norm.centred() && i < x.length; i++) mean += (double) x[i] / x.length;
    double squares = 0;
    for (float value : x) squares += (value - mean) * (value - mean);
    double factor = 1 / Math.sqrt(squares / x.length + norm.epsilon());
    float[] weight = norm.weight().values();
    float[] y = norm.bias() == null ? new float[x.length] : norm.bias().values();
    for (int i = 0; i < x.length; i++) y[i] += (float) ((x[i] - mean) * factor * weight[i]);
    return y;
  }

  private void project(Step.Linear step, Batch batch) {
    float[][] x =
        Stream.of(rows(step.input()))
            .map(row -> normalise(row, step.norm()))
            .toArray(float[][]::new);
    for (Step.Product product : step.products()) {
      int width = product.output().width();
      float[][] y = multiply(product.projection().weight(), x, batch);
      float[][] factors = product.factor() == null ? null : multiply(product.factor(), x, batch);
      Tensor biases = product.projection().bias();
      float[] bias = biases == null ? new float[width] : biases.values();
      for (int row = 0; row < x.length; row++) {
        for (int i = 0; i < width; i++) {
          y[row][i] = product.activation().apply(y[row][i] + bias[i]) * product.scale();
          if (factors != null) y[row][i] *= factors[row][i];
          if (product.accumulate()) y[row][i] += rows(product.output())[row][i];
        }
      }
      buffers.put(product.output(), y);
    }
  }

  private float[][] multiply(Tensor matrix, float[][] x, Batch batch) {
    var decoder = new RowDecoder(matrix);
    float[] weights = new float[matrix.columns()];
    float[][] y = new float[x.length][matrix.rows()];
    for (int output = 0; output < matrix.rows(); output++) {
      deadline.check(batch);
      decoder.decode(output, weights);
      for (int row = 0; row < x.length; row++) {
        double sum = 0;
        for (int i = 0; i < weights.length; i++) sum += (double) weights[i] * x[row][i];
        y[row][output] = (float) sum;
      }
    }
    return y;
  }

  private void fill(Buffer buffer, Batch batch, IntFunction<float[]> row) {
    buffers.put(buffer, IntStream.range(0, batch.rows()).mapToObj(row).toArray(float[][]::new));
  }

  private float[][] rows(Buffer buffer) {
    return requireNonNull(buffers.get(buffer));
  }
}
