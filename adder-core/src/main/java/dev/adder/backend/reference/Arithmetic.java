package dev.adder.backend.reference;

import dev.adder.backend.Exact;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import java.util.Arrays;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The sums that a reference run is made of: the textbook's, or exact mode's. */
enum Arithmetic {
  /** Exact weights, FP32 activations, and sums in double precision. */
  TEXTBOOK,
  EXACT;

  float dot(float[] a, float[] b) {
    if (this == EXACT) return Exact.dot(a, b);
    double sum = 0;
    for (int i = 0; i < a.length; i++) sum += (double) a[i] * b[i];
    return (float) sum;
  }

  float finish(Step.Product product, float sum, float bias, float factor, float previous) {
    if (this == EXACT) return Exact.finish(product, sum, bias, factor, previous);
    return product.activation().apply(sum + bias) * product.scale() * factor + previous;
  }

  float[] normalise(float[] x, @Nullable Norm norm) {
    if (norm == null) return x;
    float[] weight = norm.weight().values();
    float[] bias = norm.bias() == null ? null : norm.bias().values();
    if (this == EXACT) return Exact.normalise(x, weight, bias, norm.epsilon());
    double mean = 0;
    for (int i = 0; norm.centred() && i < x.length; i++) mean += (double) x[i] / x.length;
    double squares = 0;
    for (float value : x) squares += (value - mean) * (value - mean);
    double factor = 1 / Math.sqrt(squares / x.length + norm.epsilon());
    float[] y = bias == null ? new float[x.length] : bias;
    for (int i = 0; i < x.length; i++) y[i] += (float) ((x[i] - mean) * factor * weight[i]);
    return y;
  }

  void rotate(float[] head, Rotary rotary, float[] turns) {
    int pairs = rotary.pairs();
    if (this == EXACT) {
      Exact.rotate(head, turns, rotary);
      return;
    }
    for (int i = 0; i < pairs; i++) {
      float a = head[rotary.first(i)];
      float b = head[rotary.second(i)];
      head[rotary.first(i)] = a * turns[i] - b * turns[pairs + i];
      head[rotary.second(i)] = b * turns[i] + a * turns[pairs + i];
    }
  }

  /** Attends to the positions before {@code end}, each of which has a bias on its score. */
  float[] attend(
      float[] query,
      Heads heads,
      int position,
      int end,
      IntToDoubleFunction bias,
      float sink,
      Exact.Cached keys,
      Exact.Cached values) {
    if (this == EXACT) return Exact.attend(query, heads, end - 1, keys, values);
    int first = heads.firstSeen(position);
    double[] weights = IntStream.range(first, end).mapToDouble(bias).toArray();
    for (int i = 0; i < weights.length; i++) {
      double score = 0;
      for (int d = 0; d < query.length; d++)
        score += (double) query[d] * keys.get(first + i, d) * heads.scale();
      weights[i] += heads.scoring().capped(score * heads.scoring().factor(position));
    }
    double peak = Arrays.stream(weights).max().orElseThrow();
    Arrays.setAll(weights, i -> Math.exp(weights[i] - peak));
    double total = Arrays.stream(weights).sum() + Math.exp(sink - peak);
    float[] output = new float[query.length];
    for (int d = 0; d < output.length; d++) {
      double sum = 0;
      for (int i = 0; i < weights.length; i++) sum += weights[i] * values.get(first + i, d);
      output[d] = (float) (sum / total);
    }
    return output;
  }
}
