package dev.adder.template;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.text.Text;
import java.util.List;
import java.util.Map;

/** Bounds the time and memory of one rendering, in step with the size of its input. */
final class Budget {
  private static final long BASE_STEPS = 6_000_000;
  private static final int CHARACTERS_PER_STEP = 4;
  private static final int STEPS_PER_ITEM = 4;

  private long values;
  private long characters;
  private long spent;

  /**
   * Makes room for one more input value. Templates often pass over a chat once for each message.
   */
  void allowFor(int length) {
    values++;
    characters += length;
  }

  void spend(long steps) {
    spent += steps;
    if (spent > BASE_STEPS
        && spent > BASE_STEPS + (values + 64) * (characters + 16 * values) / CHARACTERS_PER_STEP)
      throw exceeded();
  }

  /** Pays for a string before it is built. */
  void spendOnText(double length) {
    if (length > CHARACTERS_PER_STEP * BASE_STEPS + 8 * characters) throw exceeded();
    spend(1 + (long) length / CHARACTERS_PER_STEP);
  }

  /** Pays for making or going through a value, and returns it. */
  Object spendOn(Object value) {
    switch (value) {
      case Text text -> spendOnText(text.length());
      case List<?> list -> spend(1 + (long) STEPS_PER_ITEM * list.size());
      case Map<?, ?> map -> spend(1 + 4L * STEPS_PER_ITEM * map.size());
      default -> spend(1);
    }
    return value;
  }

  static AdderException exceeded() {
    return Status.CORRUPT_MODEL.error(
        "The chat template loops or grows without end. Correct it, or use --raw to do without it.");
  }
}
