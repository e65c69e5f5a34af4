package dev.adder.program;

import dev.adder.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/**
 * Linear attention. Each value head keeps a matrix S, with a row for each dimension of a key. Let t
 * be {@code softplus(decay + bias)}. In Gated DeltaNet, with q and k of unit length, a position
 * does
 *
 * <pre>
 * S = S * exp(rate * t)
 * S = S + k (value - k S) * sigmoid(strength)
 * output = norm(q S / sqrt(size))
 * </pre>
 *
 * and in Mamba-2, which has no use for the norm and the strength,
 *
 * <pre>
 * S = S * exp(rate * t) + k value * t
 * output = q S + value * skip
 * </pre>
 *
 * @param keys the heads of queries, and of keys
 * @param size that of a key: 16, 32, 64 or 128
 * @param valueSize the same, or in Mamba-2 any multiple of 16 up to 128
 * @param tiled whether value heads take the key heads in turn, rather than neighbours sharing one
 * @param skips Mamba-2's, one for each value head
 */
public record DeltaRule(
    int keys,
    int values,
    int size,
    int valueSize,
    boolean tiled,
    Tensor rates,
    Tensor biases,
    Norm norm,
    @Nullable Tensor skips) {
  public static final int MAX_SIZE = 128;

  /** What is added to the square of a query's or key's length. */
  public static final float EPSILON = 1e-6f;

  public DeltaRule(
      int keys, int values, int size, boolean tiled, Tensor rates, Tensor biases, Norm norm) {
    this(keys, values, size, size, tiled, rates, biases, norm, null);
  }

  public static DeltaRule ofMamba(
      int keys, int values, int size, int valueSize, Tensor rates, Tensor biases, Tensor skips) {
    return new DeltaRule(
        keys,
        values,
        size,
        valueSize,
        false,
        rates,
        biases,
        Norm.unweighted(valueSize, EPSILON),
        skips);
  }

  public boolean isMamba() {
    return skips != null;
  }

  public int keyHead(int valueHead) {
    return tiled ? valueHead % keys : valueHead / (values / keys);
  }

  /** Returns where a head's value starts, after all queries and keys. */
  public int valueStart(int head) {
    return 2 * keys * size + head * valueSize;
  }

  public static double softplus(float biased) {
    return biased > 20 ? biased : StrictMath.log1p(StrictMath.exp(biased));
  }

  /** Returns the factor that a state shrinks by. */
  public static float decay(float rate, float biased) {
    return (float) StrictMath.exp(rate * softplus(biased));
  }
}
