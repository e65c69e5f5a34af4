package dev.adder.program;

import dev.adder.tensor.Tensor;

/** What an adapter adds to one matrix: {@code scale * up * down}. */
public record LowRank(Tensor down, Tensor up, float scale) {
  public static final int MOST_RANK = 256;

  public int rank() {
    return down.rows();
  }
}
