package dev.adder.grammar;

import java.util.BitSet;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The inside of a string, as valid UTF-8.
 *
 * @param quote what is around it: JSON's mark, Python's other one, or none
 * @param first the least character that the bytes of an unfinished one could be
 * @param missing how many bytes that character lacks, or -1 after a backslash
 */
record Characters(
    Automaton automaton, char quote, BitSet places, int length, int first, int last, int missing)
    implements Rule {
  static final char BARE = 0;
  private static final String ESCAPES = "\"\\/bfnrt";
  private static final String ESCAPED = "\"\\/\b\f\n\r\t";
  private static final int[] LEAST = {0, 0x80, 0x800, 0x10000};

  /** Returns the rule, unless no text suits the automaton. */
  static Optional<Rule> of(Automaton automaton, char quote) {
    return automaton.canFinish(automaton.start, 0)
        ? Optional.of(new Characters(automaton, quote, automaton.start, 0, 0, 0, 0))
        : Optional.empty();
  }

  @Override
  public @Nullable Rule next(int b) {
    if (missing < 0 && b == quote) return whole(b);
    if (missing < 0)
      return ESCAPES.indexOf(b) < 0 ? null : whole(ESCAPED.charAt(ESCAPES.indexOf(b)));
    if (missing > 0) {
      int shift = 6 * (missing - 1);
      int from = first >> shift + 6 << shift + 6 | (b & 0x3f) << shift;
      return (b & 0xc0) == 0x80
          ? partial(Math.max(first, from), from + (1 << shift) - 1, missing - 1)
          : null;
    }
    if (quote != BARE && b == '\\')
      return whole(quote) != null || ESCAPED.chars().anyMatch(c -> whole(c) != null)
          ? new Characters(automaton, quote, places, length, 0, 0, -1)
          : null;
    if (b < 0x80) return quote != BARE && b == quote || quote == '"' && b < ' ' ? null : whole(b);
    if (b < 0xc2 || b > 0xf4) return null;
    int more = b < 0xe0 ? 1 : b < 0xf0 ? 2 : 3;
    int from = (b & 0x3f >> more) << 6 * more;
    return partial(Math.max(from, LEAST[more]), from + (1 << 6 * more) - 1, more);
  }

  @Override
  public boolean canEnd() {
    return missing == 0 && automaton.isFinished(places, length);
  }

  private @Nullable Rule whole(int character) {
    return partial(character, character, 0);
  }

  private @Nullable Rule partial(int from, int to, int more) {
    BitSet next = automaton.after(places, length, from, to);
    return next == null
        ? null
        : new Characters(
            automaton,
            quote,
            more == 0 ? next : places,
            more == 0 ? length + 1 : length,
            from,
            to,
            more);
  }
}
