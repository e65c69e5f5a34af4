package dev.adder.grammar;

import dev.adder.Status;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;

/**
 * A pattern as places that each take one character, and name the places that may follow. Place 0 is
 * the end.
 */
final class Places {
  private static final int MAX_PLACES = 4096;
  private static final int MAX_STEPS = 1 << 19;

  /**
   * An assertion's place takes nothing. That of a look-ahead has the places at which its text
   * starts.
   */
  record Question(Regex.Assertion assertion, BitSet start) {}

  final List<CodePoints> takes = new ArrayList<>(List.of(CodePoints.NONE));
  final List<BitSet> follows = new ArrayList<>(List.of(new BitSet()));
  final Map<Integer, Question> questions = new HashMap<>();
  final BitSet start = new BitSet();
  final CodePoints alphabet;
  private int steps;

  Places(CodePoints alphabet) {
    this.alphabet = alphabet;
  }

  static Places of(Regex.Node pattern, CodePoints alphabet) {
    var places = new Places(alphabet);
    places.start.or(places.build(pattern, only(0)));
    return places.questions.isEmpty() ? places : Assertions.resolve(places);
  }

  int size() {
    return takes.size();
  }

  /** Returns the texts that both take. Each place stands for a pair, one of each's. */
  Places and(Places other) {
    record Pair(int a, int b) {}
    var both = new Places(alphabet);
    var pairs = new ArrayList<>(List.of(new Pair(0, 0)));
    var numbers = new HashMap<>(Map.of(pairs.getFirst(), 0));
    BiFunction<BitSet, BitSet, BitSet> product =
        (ofA, ofB) -> {
          var places = new BitSet();
          places.set(0, ofA.get(0) && ofB.get(0));
          for (int i = ofA.nextSetBit(1); i > 0; i = ofA.nextSetBit(i + 1)) {
            for (int j = ofB.nextSetBit(1); j > 0; j = ofB.nextSetBit(j + 1)) {
              both.spend();
              CodePoints shared = takes.get(i).and(other.takes.get(j));
              if (!shared.isEmpty())
                places.set(
                    numbers.computeIfAbsent(
                        new Pair(i, j),
                        pair -> {
                          pairs.add(pair);
                          return both.add(shared, new BitSet());
                        }));
            }
          }
          return places;
        };
    both.start.or(product.apply(start, other.start));
    for (int place = 1; place < pairs.size(); place++)
      both.follows.set(
          place,
          product.apply(follows.get(pairs.get(place).a), other.follows.get(pairs.get(place).b)));
    return both.withoutDeadEnds();
  }

  Places withoutDeadEnds() {
    BitSet live = only(0);
    for (int known = 0; known < live.cardinality(); ) {
      known = live.cardinality();
      for (int place = size() - 1; place > 0; place--) {
        if (follows.get(place).intersects(live)) live.set(place);
      }
    }
    follows.forEach(next -> next.and(live));
    start.and(live);
    return this;
  }

  int add(CodePoints set, BitSet after) {
    takes.add(set);
    follows.add(after);
    return size() - 1;
  }

  void spend() {
    if (size() > MAX_PLACES || ++steps > MAX_STEPS)
      throw Status.UNSUPPORTED.error(
          "A pattern in the schema, with any format beside it, stands for more than %,d characters."
              + " Use smaller counts, or maxLength.",
          MAX_PLACES);
  }

  static BitSet only(int place) {
    var set = new BitSet();
    set.set(place);
    return set;
  }

  // Returns the places that start a node, given those that follow it.
  private BitSet build(Regex.Node node, BitSet after) {
    spend();
    BitSet first = new BitSet();
    if (after.isEmpty()) return first;
    switch (node) {
      case Regex.One one -> {
        CodePoints set = one.set().and(alphabet);
        if (!set.isEmpty()) first.set(add(set, after));
      }
      case Regex.Assertion assertion -> {
        var question =
            new Question(
                assertion,
                assertion instanceof Regex.Ahead ahead
                    ? build(ahead.text(), only(0))
                    : new BitSet());
        first.set(add(CodePoints.NONE, after));
        questions.put(size() - 1, question);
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

  // The item is built before its own first places are known, so a spare one stands in for them.
  private void loop(Regex.Node item, BitSet exits) {
    int spare = add(CodePoints.NONE, new BitSet());
    exits.or(build(item, only(spare)));
    exits.clear(spare);
    for (int place = spare + 1; place < size(); place++) {
      if (!follows.get(place).get(spare)) continue;
      var joined = (BitSet) follows.get(place).clone();
      joined.clear(spare);
      joined.or(exits);
      follows.set(place, joined);
    }
  }
}
