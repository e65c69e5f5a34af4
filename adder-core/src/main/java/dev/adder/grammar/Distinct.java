package dev.adder.grammar;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * An item of an array with uniqueItems, which differs in value from the earlier ones, and then any
 * further items.
 */
final class Distinct implements Rule {
  static final int MAX_LEAST = 100;
  private static final int MOST_STEPS = 2000;
  private static final int MOST_DEPTH = 500;
  private static final String BLANKS = " \t\n";

  // What may differ between two spellings of one value.
  private static final Pattern SPELLING =
      Pattern.compile("(?<=\\d)[eE][+-]?\\d*|[\\s\"'\\\\0.+<|>-]");

  private record Kind(Rule item, Notation notation, int least, int most) {}

  /**
   * An earlier item. A text that has a letter more often than this does cannot become its equal.
   */
  private record Earlier(Optional<Object> value, byte[] letters) {}

  private final Kind kind;
  private final List<Earlier> earlier;
  private final List<Earlier> rivals;
  private final Rule rest;

  // Each byte is a character here, so that half of a letter is kept.
  private final String written;

  private Distinct(
      Kind kind, List<Earlier> earlier, List<Earlier> rivals, Rule rest, String written) {
    this.kind = kind;
    this.earlier = earlier;
    this.rivals = rivals;
    this.rest = rest;
    this.written = written;
  }

  /** Returns at least one item, with commas between. */
  static Distinct of(Rule item, Notation notation, int least, int most) {
    return new Distinct(new Kind(item, notation, least, most), List.of(), List.of(), item, "");
  }

  /**
   * Says whether there are enough values. Any will do as the first ones, so it picks them at
   * random.
   */
  boolean hasEnough() {
    var random = new SplittableRandom(0);
    Distinct now = this;
    for (int step = 0; step < 100 * MOST_STEPS && now.earlier.size() + 1 < kind.least; step++) {
      Distinct from = now;
      int first = random.nextInt(256);
      now =
          from.isNew()
              ? from.following()
              : IntStream.concat("\"]}".chars(), IntStream.range(first, first + 256))
                  .mapToObj(b -> from.within(b & 0xff))
                  .flatMap(Optional::stream)
                  .findFirst()
                  .orElse(null);
      if (now == null) return false;
    }
    return now.canBeNew(new int[] {MOST_STEPS}, 0);
  }

  @Override
  public @Nullable Rule next(int b) {
    Rule same = within(b).orElse(null);
    Rule comma = JsonRules.COMMA.next(b);
    if (comma == null || earlier.size() + 1 >= kind.most || !isNew()) return same;
    Distinct following = following();
    if (!following.canBeNew(new int[] {MOST_STEPS}, 0)) return same;
    return same == null
        ? Rules.sequence(comma, following)
        : Rules.either(same, Rules.sequence(comma, following));
  }

  @Override
  public boolean canEnd() {
    return earlier.size() + 1 >= kind.least && isNew();
  }

  private Optional<Distinct> within(int b) {
    return step(b).filter(next -> next.canBeNew(new int[] {MOST_STEPS}, 0));
  }

  private Optional<Distinct> step(int b) {
    Rule next = rest.next(b);
    if (next == null) return Optional.empty();
    String longer = written + (char) b;
    byte[] letters = rivals.isEmpty() ? new byte[0] : letters(longer);
    return Optional.of(
        new Distinct(
            kind,
            earlier,
            rivals.stream().filter(rival -> includes(rival.letters, letters)).toList(),
            next,
            longer));
  }

  // Looks for a way to finish that is new, so that no byte leads to a dead end.
  private boolean canBeNew(int[] steps, int depth) {
    if (rivals.isEmpty() || isNew()) return true;
    if (--steps[0] < 0 || depth > MOST_DEPTH) return false;
    var nearer = new ArrayList<Distinct>();
    for (int b = 0; b < 256; b++) {
      Distinct next = step(b).orElse(null);
      if (next != null && (next.rivals.isEmpty() || next.isNew())) return true;
      if (next != null) nearer.add(next);
    }
    // Blanks between values change nothing, so they are tried only where nothing else may come.
    List<Distinct> solid =
        nearer.stream()
            .filter(next -> BLANKS.indexOf(next.written.charAt(written.length())) < 0)
            .toList();
    return (solid.isEmpty() ? nearer : solid)
        .stream().anyMatch(next -> next.canBeNew(steps, depth + 1));
  }

  private boolean isNew() {
    if (!rest.canEnd()) return false;
    if (rivals.isEmpty()) return true;
    Optional<Object> value = value();
    return rivals.stream().noneMatch(rival -> rival.value.equals(value));
  }

  private Distinct following() {
    List<Earlier> all =
        Stream.concat(earlier.stream(), Stream.of(new Earlier(value(), letters(written)))).toList();
    return new Distinct(kind, all, all, kind.item, "");
  }

  private Optional<Object> value() {
    return Optional.ofNullable(
        comparable(kind.notation.read(new String(written.getBytes(ISO_8859_1), UTF_8))));
  }

  private static @Nullable Object comparable(@Nullable Object value) {
    return switch (value) {
      case Number number -> new BigDecimal(number.toString()).stripTrailingZeros();
      case List<?> items ->
          items.stream().map(item -> Optional.ofNullable(comparable(item))).toList();
      case Map<?, ?> members ->
          members.entrySet().stream()
              .collect(
                  Collectors.toMap(
                      Map.Entry::getKey, each -> Optional.ofNullable(comparable(each.getValue()))));
      case null, default -> value;
    };
  }

  private byte[] letters(String text) {
    String solid = SPELLING.matcher(text).replaceAll("");
    // Python has other letters for its constants, and may break a line in place of an escape.
    String plain =
        kind.notation == Notation.PYTHON ? solid.replaceAll("[TtFfNnoeulrb\\x08]", "") : solid;
    byte[] letters = plain.getBytes(ISO_8859_1);
    Arrays.sort(letters);
    return letters;
  }

  private static boolean includes(byte[] all, byte[] some) {
    int found = 0;
    for (int i = 0; i < all.length && found < some.length; i++) {
      if (all[i] == some[found]) found++;
    }
    return found == some.length;
  }
}
