package dev.adder.program;

/** A function applied to each output of a projection. */
public enum Activation {
  IDENTITY,
  SILU,
  GELU_TANH;

  /** Returns the number that native kernels know this function by. */
  @SuppressWarnings("EnumOrdinal")
  public int code() {
    return ordinal();
  }

  public float apply(float x) {
    return (float)
        switch (this) {
          case IDENTITY -> x;
          case SILU -> x / (1 + Math.exp(-x));
          case GELU_TANH ->
              0.5 * x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x * x * x)));
        };
  }
}
