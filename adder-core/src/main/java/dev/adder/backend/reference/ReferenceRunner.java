package dev.adder.backend.reference;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Deadline;
import dev.adder.backend.EmbeddingRows;
import dev.adder.backend.Runner;
import dev.adder.program.Buffer;
import dev.adder.program.Mixture;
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

/** Does what each step says, one row at a time. */
final class ReferenceRunner implements Runner {
  private final Program program;
  private final Capacity capacity;
  private final Deadline deadline;
  private final ReferenceAttention attention;
  private final Arithmetic arithmetic;
  private final Map<Buffer, float[][]> buffers = new HashMap<>();
  private final List<float[]> logits = new ArrayList<>();

  ReferenceRunner(Program program, Capacity capacity, Deadline deadline, Arithmetic arithmetic) {
    this.arithmetic = arithmetic;
    attention = new ReferenceAttention(arithmetic, program.roundedCache());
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
          var table = new EmbeddingRows(embed, arithmetic == Arithmetic.EXACT);
          fill(
              embed.output(),
              batch,
              row -> table.get(batch.token(row), batch.position(row)).clone());
        }
        case Step.Normalise norm ->
            fill(
                norm.output(),
                batch,
                row -> arithmetic.normalise(rows(norm.input())[row], norm.norm()));
        case Step.Linear linear -> project(linear, batch);
        case Step.Experts experts -> mix(experts, batch);
        case Step.Attention heads -> attend(heads, batch);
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

  private void attend(Step.Attention step, Batch batch) {
    for (int row = 0; row < batch.rows(); row++)
      attention.remember(
          step,
          rows(step.keys())[row],
          rows(step.values())[row],
          batch.position(row),
          batch.pages(row));
    fill(
        step.output(),
        batch,
        row ->
            attention.attend(
                step,
                rows(step.queries())[row],
                batch.position(row),
                batch.position(step.heads().causal() ? row : batch.sequenceEnd(row) - 1),
                batch.pages(row)));
  }

  private void project(Step.Linear step, Batch batch) {
    float[][] x =
        Stream.of(rows(step.input()))
            .map(row -> arithmetic.normalise(row, step.norm()))
            .toArray(float[][]::new);
    for (Step.Product product : step.products()) {
      int width = product.output().width();
      float[][] y = multiply(product.projection().weight(), x, batch);
      float[][] factors = product.factor() == null ? null : multiply(product.factor(), x, batch);
      Tensor biases = product.projection().bias();
      float[] bias = biases == null ? new float[width] : biases.values();
      for (int row = 0; row < x.length; row++) {
        for (int i = 0; i < width; i++) {
          y[row][i] =
              arithmetic.finish(
                  product,
                  y[row][i],
                  bias[i],
                  factors == null ? 1 : factors[row][i],
                  product.accumulate() ? rows(product.output())[row][i] : 0);
        }
      }
      buffers.put(product.output(), y);
    }
  }

  private void mix(Step.Experts step, Batch batch) {
    Mixture mixture = step.mixture();
    int[] chosen = new int[mixture.used()];
    float[] weights = new float[chosen.length];
    for (int row = 0; row < batch.rows(); row++) {
      float[] stream = rows(step.stream())[row];
      float[][] x = {arithmetic.normalise(stream, step.norm())};
      mixture.route(rows(step.scores())[row], chosen, weights, 0);
      for (int rank = 0; rank < chosen.length; rank++) {
        Mixture.Expert expert = mixture.experts().get(chosen[rank]);
        float[][] inner = multiply(expert.gate(), x, batch);
        float[] factors = multiply(expert.up(), x, batch)[0];
        for (int i = 0; i < factors.length; i++)
          inner[0][i] = mixture.activation().apply(inner[0][i]) * factors[i];
        float[] y = multiply(expert.down(), inner, batch)[0];
        for (int i = 0; i < y.length; i++) stream[i] += weights[rank] * y[i];
      }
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
        y[row][output] = arithmetic.dot(weights, x[row]);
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
