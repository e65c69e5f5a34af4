package dev.adder.grammar;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Turns a pattern with look-arounds into one without. A new place stands for an old one, with all
 * that look-aheads still ask of the coming text.
 */
final class Assertions {
  private static final int NOTHING = -1;

  /** One way to read the text so far. */
  private record Reading(int place, Set<Claim> claims) {}

  /** A look-ahead that is still open, with the ways in which its text may yet match. */
  private record Claim(boolean wanted, Set<Reading> readings) {}

  private record Move(CodePoints takes, Set<Reading> next) {}

  private static final Reading MATCHED = new Reading(0, Set.of());

  private final Places old;
  private final Places made;
  private final List<CodePoints> classes;
  private final Map<Reading, BitSet> placesOf = new HashMap<>();
  private final Map<Move, Integer> numbers = new HashMap<>();
  private final List<Move> moves = new ArrayList<>();

  private Assertions(Places old) {
    this.old = old;
    made = new Places(old.alphabet);
    classes = classesOf(old);
  }

  static Places resolve(Places places) {
    var work = new Assertions(places);
    work.made.start.or(work.places(work.enter(places.start, Set.of(), NOTHING)));
    for (int i = 0; i < work.moves.size(); i++)
      work.made.follows.set(i + 1, work.places(work.moves.get(i).next));
    return work.made.withoutDeadEnds();
  }

  // Splits the alphabet into sets whose characters no place tells apart.
  private List<CodePoints> classesOf(Places places) {
    List<CodePoints> parts = List.of(places.alphabet);
    var sets = new LinkedHashSet<>(places.takes);
    for (Places.Question question : places.questions.values()) {
      if (question.assertion() instanceof Regex.Behind behind) sets.add(behind.set());
    }
    for (CodePoints set : sets) {
      CodePoints others = set.not();
      parts.forEach(_ -> made.spend());
      parts =
          parts.stream()
              .flatMap(part -> Stream.of(part.and(set), part.and(others)))
              .filter(part -> !part.isEmpty())
              .toList();
    }
    return parts;
  }

  private BitSet places(Set<Reading> readings) {
    var all = new BitSet();
    for (Reading reading : readings) {
      if (reading.place > 0) all.or(placesOf.computeIfAbsent(reading, this::movesOf));
      else if (holdsAtTheEnd(reading)) all.set(0);
    }
    return all;
  }

  private BitSet movesOf(Reading reading) {
    var byOutcome = new LinkedHashMap<Set<Reading>, CodePoints>();
    for (CodePoints characters : classes)
      byOutcome.merge(after(reading, characters.edges()[0]), characters, CodePoints::or);
    byOutcome.remove(Set.of());
    var places = new BitSet();
    byOutcome.forEach(
        (next, takes) ->
            places.set(
                numbers.computeIfAbsent(
                    new Move(takes, next),
                    move -> {
                      moves.add(move);
                      return made.add(takes, new BitSet());
                    })));
    return places;
  }

  // A look-ahead's text that has matched stays matched, whatever follows.
  private Set<Reading> after(Reading reading, int character) {
    if (reading.place > 0 && !old.takes.get(reading.place).has(character)) return Set.of();
    var claims = new HashSet<Claim>();
    for (Claim claim : reading.claims) {
      var readings = new HashSet<Reading>();
      claim.readings.forEach(inner -> readings.addAll(after(inner, character)));
      if (!settle(claim.wanted, readings, claims)) return Set.of();
    }
    return enter(
        reading.place > 0 ? old.follows.get(reading.place) : Places.only(0), claims, character);
  }

  // Passes through the assertions among some places.
  private Set<Reading> enter(BitSet places, Set<Claim> claims, int previous) {
    var found = new HashSet<Reading>();
    var seen = new HashSet<Reading>();
    var pending =
        new ArrayDeque<>(places.stream().mapToObj(place -> new Reading(place, claims)).toList());
    for (Reading reading; (reading = pending.poll()) != null; ) {
      made.spend();
      Places.Question question = old.questions.get(reading.place);
      if (question == null) found.add(reading);
      if (question == null || !seen.add(reading)) continue;
      var more = new HashSet<>(reading.claims);
      boolean passes =
          switch (question.assertion()) {
            case Regex.Behind behind -> behind.set().has(previous) == behind.wanted();
            case Regex.Ahead ahead ->
                settle(ahead.wanted(), enter(question.start(), Set.of(), previous), more);
          };
      if (passes)
        old.follows.get(reading.place).stream()
            .forEach(place -> pending.add(new Reading(place, more)));
    }
    return found;
  }

  // Says whether a look-ahead can still hold, and adds it to the claims unless it is sure to.
  private static boolean settle(boolean wanted, Set<Reading> readings, Set<Claim> claims) {
    if (readings.isEmpty() || readings.contains(MATCHED)) return readings.isEmpty() != wanted;
    claims.add(new Claim(wanted, readings));
    return true;
  }

  private static boolean holdsAtTheEnd(Reading reading) {
    return reading.place == 0
        && reading.claims.stream()
            .allMatch(
                claim ->
                    claim.readings.stream().anyMatch(Assertions::holdsAtTheEnd) == claim.wanted);
  }
}
