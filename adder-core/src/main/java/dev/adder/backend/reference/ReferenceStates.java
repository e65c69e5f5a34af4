package dev.adder.backend.reference;

import dev.adder.backend.Batch;
import dev.adder.program.Activation;
import dev.adder.program.Buffer;
import dev.adder.program.DeltaRule;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.IntStream;

/** Recurrent states, and the steps that move them on. */
final class ReferenceStates {
  private final Program program;
  private final Map<Integer, float[]> states = new HashMap<>();

  ReferenceStates(Program program) {
    this.program = program;
  }

  float[] get(int state) {
    return states.computeIfAbsent(state, _ -> new float[(int) (program.stateBytes() / 4)]);
  }

  /** Returns each row's output, given what changes a step's state in place for a row. */
  float[][] run(Step step, Batch batch, BiFunction<float[], Integer, float[]> advance) {
    int at = (int) program.stateOffset(step);
    float[] state = new float[step.stateFloats()];
    float[][] outputs = new float[batch.rows()][];
    for (int row = 0; row < batch.rows(); row++) {
      if (batch.sequenceStart(row, 0) == row)
        System.arraycopy(get(batch.stateBefore(row)), at, state, 0, state.length);
      outputs[row] = advance.apply(state, row);
      if (batch.stateAfter(row) != Batch.NO_STATE)
        System.arraycopy(state, 0, get(batch.stateAfter(row)), at, state.length);
    }
    return outputs;
  }

  static float[] convolve(Step.Convolve step, float[] state, Function<Buffer, float[]> row) {
    int width = step.input().width();
    float[] taps = step.taps().values();
    float[] seen = Arrays.copyOf(state, taps.length - width);
    float[] output = new float[width];
    for (int i = 0; i < width; i++) {
      seen[state.length + i] =
          row.apply(step.input())[i] * (step.before() == null ? 1 : row.apply(step.before())[i]);
      double sum = taps[seen.length + i];
      for (int at = i; at < seen.length; at += width) sum += (double) taps[at] * seen[at];
      output[i] =
          step.activation().apply((float) sum)
              * (step.after() == null ? 1 : row.apply(step.after())[i]);
    }
    System.arraycopy(seen, width, state, 0, state.length);
    return output;
  }

  private static float[] mamba(
      Step.Delta step, Tensor skips, float[] state, Function<Buffer, float[]> row) {
    DeltaRule rule = step.rule();
    float[] heads = row.apply(step.heads());
    float[] output = row.apply(step.gates()).clone();
    for (int head = 0; head < rule.values(); head++) {
      int query = rule.keyHead(head) * rule.size();
      int key = query + rule.keys() * rule.size();
      double time =
          DeltaRule.softplus(row.apply(step.decays())[head] + rule.biases().values()[head]);
      double decay = Math.exp(rule.rates().values()[head] * time);
      for (int v = 0; v < rule.valueSize(); v++) {
        double value = heads[rule.valueStart(head) + v];
        double sum = value * skips.values()[head];
        for (int k = 0; k < rule.size(); k++) {
          int cell = (head * rule.size() + k) * rule.valueSize() + v;
          state[cell] = (float) (decay * state[cell] + heads[key + k] * value * time);
          sum += (double) heads[query + k] * state[cell];
        }
        output[head * rule.valueSize() + v] *= (float) sum;
      }
    }
    return output;
  }

  static float[] delta(Step.Delta step, float[] state, Function<Buffer, float[]> row) {
    DeltaRule rule = step.rule();
    if (rule.skips() != null) return mamba(step, rule.skips(), state, row);
    int size = rule.size();
    float[] heads = row.apply(step.heads());
    float[] output = row.apply(step.gates()).clone();
    for (int head = 0; head < rule.values(); head++) {
      double[] query = unit(heads, rule.keyHead(head) * size, size);
      double[] key = unit(heads, (rule.keys() + rule.keyHead(head)) * size, size);
      float decay =
          DeltaRule.decay(
              rule.rates().values()[head],
              row.apply(step.decays())[head] + rule.biases().values()[head]);
      float strength = Activation.SIGMOID.apply(row.apply(step.strengths())[head]);
      float[] outputs = new float[size];
      for (int v = 0; v < size; v++) {
        int column = head * size * size + v;
        double change = heads[(2 * rule.keys() + head) * size + v];
        for (int k = 0; k < size; k++) change -= key[k] * decay * state[column + k * size];
        for (int k = 0; k < size; k++) {
          state[column + k * size] =
              (float) (decay * state[column + k * size] + key[k] * change * strength);
          outputs[v] += (float) (query[k] * state[column + k * size] / Math.sqrt(size));
        }
      }
      float[] normed = Arithmetic.TEXTBOOK.normalise(outputs, rule.norm());
      for (int v = 0; v < size; v++) output[head * size + v] *= normed[v];
    }
    return output;
  }

  private static double[] unit(float[] all, int from, int size) {
    double squares =
        IntStream.range(from, from + size).mapToDouble(i -> (double) all[i] * all[i]).sum();
    return IntStream.range(from, from + size)
        .mapToDouble(i -> all[i] / Math.sqrt(squares + DeltaRule.EPSILON))
        .toArray();
  }
}
