package dev.adder.grammar;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** A number in plain decimals that is a multiple of a step, and lies within bounds that are too. */
record BoundedNumber(BigDecimal lowest, BigDecimal highest, BigDecimal step, String written)
    implements Rule {
  private static final Pattern START = Pattern.compile("-?((0|[1-9]\\d*)(\\.\\d*)?)?");

  @Override
  public @Nullable Rule next(int b) {
    if (b != '-' && b != '.' && (b < '0' || b > '9')) return null;
    String text = written + (char) b;
    return START.matcher(text).matches() && canGoOn(text)
        ? new BoundedNumber(lowest, highest, step, text)
        : null;
  }

  @Override
  public boolean canEnd() {
    if (written.isEmpty() || !Character.isDigit(written.charAt(written.length() - 1))) return false;
    var value = new BigDecimal(written);
    return value.compareTo(lowest) >= 0
        && value.compareTo(highest) <= 0
        && value.remainder(step).signum() == 0
        && (value.signum() != 0 || !written.startsWith("-"));
  }

  private boolean canGoOn(String text) {
    boolean negative = text.startsWith("-");
    BigDecimal least = negative ? highest.negate().max(step) : lowest;
    BigDecimal most = negative ? lowest.negate() : highest;
    String digits = text.substring(negative ? 1 : 0);
    if (digits.isEmpty()) return least.compareTo(most) <= 0;
    var from = new BigDecimal(digits);
    if (digits.contains(".") && Math.max(1, from.scale()) > step.scale()) return false;
    BigDecimal width = BigDecimal.ONE.movePointLeft(from.scale());
    // More digits before the point multiply the range by ten.
    for (;
        from.compareTo(most) <= 0;
        from = from.movePointRight(1), width = width.movePointRight(1)) {
      BigDecimal first = from.max(least).divide(step, 0, RoundingMode.CEILING).multiply(step);
      if (first.compareTo(most) <= 0 && first.compareTo(from.add(width)) < 0) return true;
      if (digits.contains(".") || from.signum() == 0) break;
    }
    return false;
  }
}
