package dev.adder.program;

import dev.adder.tensor.Tensor;

/**
 * Gated DeltaNet's linear attention. Each value head keeps a square matrix S, with a row for each
 * dimension of a key. With q and k of unit length, a position does
 *
 * <pre>
 * S = S * exp(rate * softplus(decay + bias))
 * S = S + k (value - k S) * sigmoid(strength)
 * output = norm(q S / sqrt(size))
 * </pre>
 *
 * @param keys the heads of queries, and of keys
 * @param size 16, 32, 64 or 128
 * @param tiled whether value heads take the key heads in turn, rather than neighbours sharing one
 */
public record DeltaRule(
    int keys, int values, int size, boolean tiled, Tensor rates, Tensor biases, Norm norm) {
  public static final int MAX_SIZE = 128;

  /** What is added to the square of a query's or key's length. */
  public static final float EPSILON = 1e-6f;

  public int keyHead(int valueHead) {
    return tiled ? valueHead % keys : valueHead / (values / keys);
  }

  /** Returns the factor that a state shrinks by. */
  public static float decay(float rate, float biased) {
    return (float)
        StrictMath.exp(rate * (biased > 20 ? biased : StrictMath.log1p(StrictMath.exp(biased))));
  }
}
