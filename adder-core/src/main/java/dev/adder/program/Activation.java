package dev.adder.program;

/** A function applied to each output of a projection. */
public enum Activation {
  IDENTITY,
  SILU,
  GELU_TANH,
  GELU,
  RELU,
  SIGMOID,
  TANH,
  /** gpt-oss's gate: a steeper SiLU that stops rising at seven. */
  LIMITED_SILU,
  /** gpt-oss's factor: one more than a value that is held within seven of zero. */
  LIMITED_PLUS_ONE,
  SQUARED_RELU;

  /** Returns the number that native kernels know this function by. */
  @SuppressWarnings("EnumOrdinal")
  public int code() {
    return ordinal();
  }

  public float apply(float x) {
    return (float)
        switch (this) {
          case IDENTITY -> x;
          case RELU -> Math.max(x, 0);
          case SQUARED_RELU -> Math.max(x, 0) * x;
          case SIGMOID -> 1 / (1 + StrictMath.exp(-x));
          case TANH -> Math.tanh(x);
          case LIMITED_SILU -> Math.min(x, 7) / (1 + Math.exp(-1.702 * Math.min(x, 7)));
          case LIMITED_PLUS_ONE -> Math.clamp(x, -7, 7) + 1;
          case SILU -> x / (1 + Math.exp(-x));
          case GELU_TANH ->
              0.5 * x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x * x * x)));
          case GELU -> x * (x < 0 ? normalTail(-x) : 1 - normalTail(x));
        };
  }

  // The chance that a normal value is above x, within 1e-7: Abramowitz and Stegun's formula
  // 26.2.17.
  private static double normalTail(double x) {
    double t = 1 / (1 + 0.2316419 * x);
    return Math.exp(-x * x / 2)
        / Math.sqrt(2 * Math.PI)
        * t
        * (0.319381530
            + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
  }
}
