package dev.adder.backend.reference;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Deadline;
import dev.adder.backend.EmbeddingRows;
import dev.adder.backend.Router;
import dev.adder.backend.Runner;
import dev.adder.program.Activation;
import dev.adder.program.Buffer;
import dev.adder.program.GridStep;
import dev.adder.program.Mixture;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Projection;
import dev.adder.program.Step;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Does what each step says, one row at a time. */
final class ReferenceRunner implements Runner {
  private final Program program;
  private final Capacity capacity;
  private final Deadline deadline;
  private final ReferenceAttention attention;
  private final ReferenceStates states;
  private final Arithmetic arithmetic;
  private final Map<Buffer, float[][]> buffers = new HashMap<>();
  private final List<float[]> logits = new ArrayList<>();

  ReferenceRunner(Program program, Capacity capacity, Deadline deadline, Arithmetic arithmetic) {
    this.arithmetic = arithmetic;
    attention = new ReferenceAttention(arithmetic, program.roundedCache());
    states = new ReferenceStates(program);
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
    for (int i = 0; i < program.inputRows().size(); i++) {
      MemorySegment given = batch.inputs().get(i);
      Buffer input = program.inputRows().get(i);
      fill(
          input,
          batch,
          row -> input.slice(given, row, 1).asSlice(0, 4L * input.width()).toArray(JAVA_FLOAT));
    }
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
        case Step.Inject it -> inject(it, batch);
        case Step.Clamp it ->
            fill(it.output(), batch, row -> clamp(it, rows(it.input())[row].clone()));
        case Step.Normalise norm ->
            fill(
                norm.output(),
                batch,
                row -> arithmetic.normalise(rows(norm.input())[row], norm.norm()));
        case Step.Linear linear -> project(linear, batch);
        case Step.HeadLinear it -> {
          float[] weights = it.weights().values();
          fill(it.output(), batch, row -> projectHeads(it, weights, rows(it.input())[row]));
        }
        case Step.Shrink it ->
            fill(it.output(), batch, ReferenceAdapters.shrink(it, batch, this::rows));
        case Step.Expand it -> ReferenceAdapters.expand(it, batch, this::rows);
        case Step.Experts experts -> mix(experts, batch);
        case Step.Elementwise elementwise ->
            fill(
                elementwise.output(),
                batch,
                row ->
                    elementwise(
                        elementwise,
                        rows(elementwise.input())[row],
                        rows(elementwise.output())[row]));
        case Step.Convolve it ->
            recur(
                it,
                it.output(),
                batch,
                (state, row) -> ReferenceStates.convolve(it, state, buffer -> rows(buffer)[row]));
        case Step.Delta it ->
            recur(
                it,
                it.output(),
                batch,
                (state, row) -> ReferenceStates.delta(it, state, buffer -> rows(buffer)[row]));
        case Step.Attention heads -> attend(heads, batch);
        case Step.CrossAttention it ->
            fill(
                it.output(),
                batch,
                row -> attention.attendAcross(it, rows(it.queries())[row], batch.pages(row)));
        case GridStep _ -> throw new IllegalStateException("whyNot lets no grid pass");
      }
    }
    for (int i = 0; i < program.outputRows().size(); i++) {
      Buffer output = program.outputRows().get(i);
      for (int row = 0; row < batch.rows(); row++)
        output
            .slice(batch.results().get(i), row, 1)
            .copyFrom(MemorySegment.ofArray(rows(output)[row]));
    }
    logits.clear();
    for (int i = 0; i < batch.outputs(); i++)
      logits.add(rows(program.outputs().getFirst().buffer())[batch.outputRow(i)]);
  }

  @Override
  public void logits(int output, float[] into) {
    System.arraycopy(logits.get(output), 0, into, 0, program.vocabulary());
  }

  @Override
  public void readState(int state, MemorySegment into) {
    into.copyFrom(MemorySegment.ofArray(states.get(state)));
  }

  @Override
  public void writeState(int state, MemorySegment from) {
    MemorySegment.ofArray(states.get(state)).copyFrom(from);
  }

  @Override
  public void close() {
    buffers.clear();
  }

  private void inject(Step.Inject step, Batch batch) {
    for (int row = 0; row < batch.rows(); row++) {
      float[] given = batch.pictureValues(row);
      float[] own = rows(step.output())[row];
      for (int i = 0; given != null && i < own.length; i++)
        own[i] = (step.adds() ? own[i] : 0) + given[step.from() + i];
    }
  }

  private static float[] clamp(Step.Clamp step, float[] values) {
    for (int i = 0; i < values.length; i++) values[i] = step.apply(values[i]);
    return values;
  }

  private void attend(Step.Attention step, Batch batch) {
    for (int row = 0; row < batch.rows(); row++)
      attention.appendKv(step, rows(step.keys())[row], rows(step.values())[row], batch, row);
    fill(
        step.output(), batch, row -> attention.attend(step, rows(step.queries())[row], batch, row));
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

  private void recur(
      Step step, Buffer output, Batch batch, BiFunction<float[], Integer, float[]> advance) {
    buffers.put(output, states.run(step, batch, advance));
  }

  private float[] elementwise(Step.Elementwise step, float[] input, float[] output) {
    Norm norm = step.norm();
    if (norm == null) {
      for (int i = 0; i < output.length; i++)
        output[i] *= input[input.length == 1 ? 0 : step.from() + i];
      return output;
    }
    int run = step.run();
    for (int at = 0; at < output.length; at += run) {
      float[] normed =
          arithmetic.normalise(Arrays.copyOfRange(input, at, at + run), step.normAt(at));
      for (int i = 0; i < run; i++)
        output[at + i] =
            step.onlyNormalises() ? normed[i] : (output[at + i] + normed[i]) * step.scale();
    }
    return output;
  }

  private static float[] projectHeads(Step.HeadLinear step, float[] weights, float[] input) {
    float[] output = new float[step.output().width()];
    for (int head = 0; head < step.heads(); head++) {
      int from = head * (step.leading() + step.inputs());
      int to = head * (step.kept() + step.outputs());
      System.arraycopy(input, from, output, to, step.kept());
      for (int column = 0; column < step.outputs(); column++) {
        double sum = 0;
        for (int i = 0; i < step.inputs(); i++)
          sum +=
              (double) input[from + step.leading() + i]
                  * weights[(head * step.inputs() + i) * step.outputs() + column];
        output[to + step.kept() + column] = (float) sum;
      }
    }
    return output;
  }

  private void mix(Step.Experts step, Batch batch) {
    Mixture mixture = step.mixture();
    var router = new Router(mixture);
    int[] chosen = new int[mixture.used()];
    float[] weights = new float[chosen.length];
    fill(
        step.output(),
        batch,
        row -> {
          float[] input = rows(step.input())[row];
          float[] x = arithmetic.normalise(input, step.norm());
          float[] output = step.accumulates() ? input : new float[input.length];
          router.route(rows(step.scores())[row], chosen, weights, 0);
          for (int rank = 0; rank < chosen.length; rank++) {
            Mixture.Expert expert = mixture.experts().get(chosen[rank]);
            float[] inner = apply(expert.gate(), x, mixture.activation(), batch);
            float[] factors = apply(expert.up(), x, mixture.upActivation(), batch);
            for (int i = 0; i < factors.length; i++) inner[i] *= factors[i];
            float[] y = apply(expert.down(), inner, Activation.IDENTITY, batch);
            for (int i = 0; i < y.length; i++) output[i] += weights[rank] * y[i];
          }
          return output;
        });
  }

  private float[] apply(Projection projection, float[] x, Activation activation, Batch batch) {
    float[] y = multiply(projection.weight(), new float[][] {x}, batch)[0];
    float[] bias = projection.bias() == null ? new float[y.length] : projection.bias().values();
    for (int i = 0; i < y.length; i++) y[i] = activation.apply(y[i] + bias[i]);
    return y;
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
