package dev.adder;

/** Checks a caller's number. */
final class Range {
  private Range() {}

  static void check(String name, double value, long lowest, long highest) {
    if (!(value >= lowest && value <= highest)) {
      Object shown =
          value == Math.rint(value) ? Long.toString((long) value) : Double.toString(value);
      throw Status.INVALID_ARGUMENT.error(
          "%s must be from %,d to %,d, but is %s.", name, lowest, highest, shown);
    }
  }
}
