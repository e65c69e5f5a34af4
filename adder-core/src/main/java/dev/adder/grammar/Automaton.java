package dev.adder.grammar;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The texts that suit some patterns, and bounds on their length. */
final class Automaton {
  private static final int MAX_MEASURED = 1024;

  private final Places places;

  // For each length, the places from which the end is exactly that far; empty if length is free.
  private final List<BitSet> distances = new ArrayList<>();
  private final boolean plain;
  private final int least;
  private final int most;
  final BitSet start;

  Automaton(List<Regex.Node> patterns, CodePoints alphabet, int least, int most) {
    this.least = least;
    this.most = most;
    plain = patterns.isEmpty();
    places =
        patterns.stream()
            .map(pattern -> Places.of(pattern, alphabet))
            .reduce(Places::and)
            .orElseGet(() -> Places.of(Regex.ANY_TEXT, alphabet));
    start = places.start;
    if (plain || least == 0 && most == Integer.MAX_VALUE) return;
    distances.add(Places.only(0));
    while (distances.size() <= Math.min(most, MAX_MEASURED)) {
      var further = new BitSet();
      for (int place = 1; place < size(); place++)
        further.set(place, places.follows.get(place).intersects(distances.getLast()));
      distances.add(further);
    }
  }

  int size() {
    return places.size();
  }

  /**
   * Returns the places after a character within a range, or null if no text can then be finished.
   */
  @Nullable BitSet after(BitSet now, int length, int first, int last) {
    if (plain) return length < most && places.alphabet.hasAnyOf(first, last) ? now : null;
    var next = new BitSet();
    for (int place = now.nextSetBit(1); place > 0; place = now.nextSetBit(place + 1)) {
      if (places.takes.get(place).hasAnyOf(first, last)) next.or(places.follows.get(place));
    }
    return canFinish(next, length + 1) ? next : null;
  }

  boolean isFinished(BitSet now, int length) {
    return now.get(0) && length >= least;
  }

  boolean canFinish(BitSet now, int length) {
    if (distances.isEmpty() || length >= least && most == Integer.MAX_VALUE)
      return !now.isEmpty() && least <= most;
    for (int more = Math.max(0, least - length);
        more < distances.size() && more <= most - length;
        more++) {
      if (distances.get(more).intersects(now)) return true;
    }
    return false;
  }

  boolean matches(String text) {
    BitSet now = start;
    int length = 0;
    for (int character : text.codePoints().toArray())
      now = now == null ? null : after(now, length++, character, character);
    return now != null && isFinished(now, length);
  }
}
