package dev.adder.backend;

import dev.adder.Status;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.Halves;
import org.jspecify.annotations.Nullable;

/**
 * The arithmetic of exact mode, which every back end follows bit for bit. Values are rounded to
 * BF16 where transformers' eager code rounds them. Every sum is FP32, starts at zero, and takes its
 * terms in index order, each product by a fused multiply-add.
 */
@SuppressWarnings("FloatingPointLiteralPrecision") // Constants are spelt as in exact.cu.
public final class Exact {
  private static final float[] TAYLOR = {1f / 720, 1f / 120, 1f / 24, 1f / 6, 1f / 2, 1, 1};

  /** One dimension of the key or the value at a position. */
  public interface Cached {
    float get(int position, int dimension);
  }

  private Exact() {}

  public static float round(float x) {
    return Halves.fromBf16(Halves.toBf16(x));
  }

  public static float embed(float token, float scale, float position) {
    return round(round(token * scale) + position);
  }

  public static float dot(float[] a, float[] b) {
    float sum = 0;
    for (int i = 0; i < a.length; i++) sum = Math.fma(a[i], b[i], sum);
    return sum;
  }

  /** Applies an RMS norm, or with a bias a layer norm. */
  public static float[] normalise(
      float[] x, float[] weight, float @Nullable [] bias, float epsilon) {
    float mean = 0;
    for (int i = 0; bias != null && i < x.length; i++) mean += x[i];
    mean /= x.length;
    float squares = 0;
    for (float value : x) squares = Math.fma(value - mean, value - mean, squares);
    float factor = 1 / (float) Math.sqrt(squares / x.length + epsilon);
    float[] out = new float[x.length];
    for (int i = 0; i < x.length; i++) {
      float y = (x[i] - mean) * factor;
      out[i] = round(bias == null ? round(y) * weight[i] : Math.fma(y, weight[i], bias[i]));
    }
    return out;
  }

  /** Turns a product's sums into its output. What the product lacks is ignored, or is zero. */
  public static float finish(
      Step.Product product, float sum, float bias, float factor, float previous) {
    float y = round(activate(product.activation(), round(sum + bias)) * product.scale());
    if (product.factor() != null) y = round(y * round(factor));
    return product.accumulate() ? round(previous + y) : y;
  }

  /** Rotates a head in place, by {@link Rotary#turns}. */
  public static void rotate(float[] head, float[] turns, Rotary rotary) {
    for (int i = 0; i < rotary.pairs(); i++) {
      float a = head[rotary.first(i)];
      float b = head[rotary.second(i)];
      float cosine = round(turns[i]);
      float sine = round(turns[rotary.pairs() + i]);
      head[rotary.first(i)] = round(round(a * cosine) - round(b * sine));
      head[rotary.second(i)] = round(round(b * cosine) + round(a * sine));
    }
  }

  /** Attends for one head, at a position. */
  public static float[] attend(
      float[] query, Heads heads, int position, Cached keys, Cached values) {
    int first = Math.max(0, position + 1 - heads.window());
    float[] weights = new float[position + 1 - first];
    float peak = -1e30f;
    for (int i = 0; i < weights.length; i++) {
      for (int d = 0; d < query.length; d++)
        weights[i] = Math.fma(query[d], keys.get(first + i, d), weights[i]);
      weights[i] = round(round(weights[i]) * heads.scale());
      peak = Math.max(peak, weights[i]);
    }
    float total = 0;
    for (float score : weights) total += exponential(score - peak);
    float[] output = new float[query.length];
    for (int i = 0; i < weights.length; i++) {
      float weight = round(exponential(weights[i] - peak) / total);
      for (int d = 0; d < output.length; d++)
        output[d] = Math.fma(weight, values.get(first + i, d), output[d]);
    }
    for (int d = 0; d < output.length; d++) output[d] = round(output[d]);
    return output;
  }

  private static float activate(Activation activation, float x) {
    return switch (activation) {
      case IDENTITY -> x;
      case RELU -> Math.max(x, 0);
      case GELU, SQUARED_RELU, SIGMOID, TANH, LIMITED_SILU, LIMITED_PLUS_ONE ->
          throw Status.UNSUPPORTED.error(
              "Exact mode lacks the activation %s. Leave out --exact.", activation);
      case SILU -> round(x / (1 + exponential(-x)));
      case GELU_TANH ->
          round(x / (1 + exponential(-(x * Math.fma(x * x, 0.0713548163f, 1.59576912f)))));
    };
  }

  // 2^n times a polynomial in what is left; libraries differ in their last bits.
  private static float exponential(float argument) {
    float x = Math.clamp(argument, -87f, 88f);
    float n = (float) Math.rint(x * 1.44269504f);
    float rest = Math.fma(n, 2.12194440e-4f, Math.fma(n, -0.693359375f, x));
    float sum = 1f / 5040;
    for (float coefficient : TAYLOR) sum = Math.fma(sum, rest, coefficient);
    return sum * Float.intBitsToFloat((int) n + 127 << 23);
  }
}
