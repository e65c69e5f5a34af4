package dev.adder.grammar;

import dev.adder.Status;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * One pattern or two, and bounds on length, as places that each take one character. Place 0 is the
 * end.
 */
final class Automaton {
  private static final int MAX_PLACES = 4096;
  private static final int MAX_MEASURED = 1024;

  private final List<CodePoints> takes = new ArrayList<>(List.of(CodePoints.NONE));
  private final List<BitSet> follows = new ArrayList<>(List.of(new BitSet()));
  // For each length, the places from which the end is exactly that far; empty if length is free.
  private final List<BitSet> distances = new ArrayList<>();
  private final CodePoints alphabet;
  private final boolean plain;
  private final int least;
  private final int most;
  private int steps;
  final BitSet start;

  Automaton(List<Regex.Node> patterns, CodePoints alphabet, int least, int most) {
    this.alphabet = alphabet;
    this.least = least;
    this.most = most;
    plain = patterns.equals(List.of(Regex.ANY_TEXT));
    start =
        patterns.size() == 1
            ? build(patterns.getFirst(), place(0))
            : intersect(alone(patterns.getFirst()), alone(patterns.getLast()));
    if (plain || least == 0 && most == Integer.MAX_VALUE) return;
    distances.add(place(0));
    while (distances.size() <= Math.min(most, MAX_MEASURED)) {
      var further = new BitSet();
      for (int place = 1; place < takes.size(); place++)
        further.set(place, follows.get(place).intersects(distances.getLast()));
      distances.add(further);
    }
  }

  int size() {
    return takes.size();
  }

  /**
   * Returns the places after a character within a range, or null if no text can then be finished.
   */
  @Nullable BitSet after(BitSet places, int length, int first, int last) {
    if (plain) return length < most && alphabet.hasAnyOf(first, last) ? places : null;
    var next = new BitSet();
    for (int place = places.nextSetBit(1); place > 0; place = places.nextSetBit(place + 1)) {
      if (takes.get(place).hasAnyOf(first, last)) next.or(follows.get(place));
    }
    return canFinish(next, length + 1) ? next : null;
  }

  boolean isFinished(BitSet places, int length) {
    return places.get(0) && length >= least;
  }

  boolean canFinish(BitSet places, int length) {
    if (distances.isEmpty() || length >= least && most == Integer.MAX_VALUE)
      return !places.isEmpty() && least <= most;
    for (int more = Math.max(0, least - length);
        more < distances.size() && more <= most - length;
        more++) {
      if (distances.get(more).intersects(places)) return true;
    }
    return false;
  }

  private Automaton alone(Regex.Node pattern) {
    return new Automaton(List.of(pattern), alphabet, 0, Integer.MAX_VALUE);
  }

  // Each place stands for a pair, one of each automaton's. Returns those that start.
  private BitSet intersect(Automaton a, Automaton b) {
    record Pair(int a, int b) {}
    var pairs = new ArrayList<>(List.of(new Pair(0, 0)));
    var numbers = new HashMap<>(Map.of(pairs.getFirst(), 0));
    BiFunction<BitSet, BitSet, BitSet> product =
        (ofA, ofB) -> {
          var places = new BitSet();
          places.set(0, ofA.get(0) && ofB.get(0));
          for (int i = ofA.nextSetBit(1); i > 0; i = ofA.nextSetBit(i + 1)) {
            for (int j = ofB.nextSetBit(1); j > 0; j = ofB.nextSetBit(j + 1)) {
              spend();
              CodePoints both = a.takes.get(i).and(b.takes.get(j));
              if (both.isEmpty()) continue;
              places.set(
                  numbers.computeIfAbsent(
                      new Pair(i, j),
                      pair -> {
                        pairs.add(pair);
                        takes.add(both);
                        return pairs.size() - 1;
                      }));
            }
          }
          return places;
        };
    BitSet first = product.apply(a.start, b.start);
    for (int place = 1; place < pairs.size(); place++)
      follows.add(
          product.apply(a.follows.get(pairs.get(place).a), b.follows.get(pairs.get(place).b)));
    BitSet live = reachingTheEnd();
    follows.forEach(next -> next.and(live));
    first.and(live);
    return first;
  }

  private BitSet reachingTheEnd() {
    BitSet live = place(0);
    for (int known = 0; known < live.cardinality(); ) {
      known = live.cardinality();
      for (int place = follows.size() - 1; place > 0; place--) {
        if (follows.get(place).intersects(live)) live.set(place);
      }
    }
    return live;
  }

  private void spend() {
    if (takes.size() > MAX_PLACES || ++steps > 16 * MAX_PLACES)
      throw Status.UNSUPPORTED.error(
          "A pattern in the schema, with any format beside it, stands for more than %,d characters."
              + " Use smaller counts, or maxLength.",
          MAX_PLACES);
  }

  // Returns the places that start a node, given those that follow it.
  private BitSet build(Regex.Node node, BitSet after) {
    spend();
    BitSet first = new BitSet();
    switch (node) {
      case Regex.One one -> {
        CodePoints set = one.set().and(alphabet);
        if (set.isEmpty() || after.isEmpty()) return first;
        first.set(takes.size());
        takes.add(set);
        follows.add(after);
      }
      case Regex.Either either -> {
        for (Regex.Node option : either.options()) first.or(build(option, after));
      }
      case Regex.Sequence sequence -> {
        first = after;
        for (Regex.Node part : sequence.parts().reversed()) first = build(part, first);
      }
      case Regex.Repeat repeat -> {
        first.or(after);
        if (repeat.most() == Integer.MAX_VALUE) loop(repeat.item(), first);
        for (int i = repeat.least(); i < repeat.most() && repeat.most() < Integer.MAX_VALUE; i++) {
          first = (BitSet) build(repeat.item(), first).clone();
          first.or(after);
        }
        for (int i = 0; i < repeat.least(); i++) first = build(repeat.item(), first);
      }
    }
    return first;
  }

  // The item is built before its own first places are known, so a spare bit stands in for them.
  private void loop(Regex.Node item, BitSet exits) {
    if (exits.isEmpty()) return;
    int spare = takes.size();
    takes.add(CodePoints.NONE);
    follows.add(new BitSet());
    exits.or(build(item, place(spare)));
    exits.clear(spare);
    for (int place = spare + 1; place < takes.size(); place++) {
      if (!follows.get(place).get(spare)) continue;
      var joined = (BitSet) follows.get(place).clone();
      joined.clear(spare);
      joined.or(exits);
      follows.set(place, joined);
    }
  }

  private static BitSet place(int number) {
    var set = new BitSet();
    set.set(number);
    return set;
  }
}
