package dev.adder.grammar;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Builds rules from smaller ones. */
public final class Rules {
  /**
   * The most readings of the text so far that are followed; dropping others only narrows a rule.
   */
  static final int MOST_READINGS = 1024;

  public static final Rule DONE = Fixed.DONE;
  public static final Rule ANYTHING = Fixed.ANYTHING;

  /** A little white space: enough to lay out JSON, but not to go on for ever. */
  public static final Rule SPACE =
      optional(either(text(" "), sequence(repeat(text("\n"), 1, 2), repeat(oneOf(" \t"), 0, 20))));

  private Rules() {}

  private enum Fixed implements Rule {
    DONE,
    ANYTHING;

    @Override
    public @Nullable Rule next(int b) {
      return this == ANYTHING ? this : null;
    }

    @Override
    public boolean canEnd() {
      return true;
    }
  }

  /**
   * The sorted words from {@code first} to {@code end}, which agree in the bytes written so far.
   */
  private record Words(byte[][] words, int first, int end, int written) implements Rule {
    @Override
    public @Nullable Rule next(int b) {
      int from = Lexicon.firstAtLeast(words, first, end, written, b);
      int to = Lexicon.firstAtLeast(words, from, end, written, b + 1);
      return from == to
          ? null
          : words[to - 1].length == written + 1 ? DONE : new Words(words, from, to, written + 1);
    }

    @Override
    public boolean canEnd() {
      return words[first].length == written;
    }
  }

  private record Sequence(Rule first, Rule rest) implements Rule {
    @Override
    public @Nullable Rule next(int b) {
      Rule inFirst = first.next(b);
      Rule inRest = first.canEnd() ? rest.next(b) : null;
      if (inFirst == null) return inRest;
      Rule continued =
          inFirst instanceof Either several
              ? new Either(several.options.stream().map(option -> join(option, rest)).toList())
              : join(inFirst, rest);
      return inRest == null ? continued : either(continued, inRest);
    }

    @Override
    public boolean canEnd() {
      return first.canEnd() && rest.canEnd();
    }
  }

  record Either(List<Rule> options) implements Rule {
    @Override
    public @Nullable Rule next(int b) {
      List<Rule> alive = null;
      for (int i = 0; i < options.size() && (alive == null || alive.size() < MOST_READINGS); i++) {
        Rule next = options.get(i).next(b);
        if (next == null) continue;
        if (alive == null) alive = new ArrayList<>(2);
        if (next instanceof Either several) alive.addAll(several.options);
        else alive.add(next);
      }
      return alive == null ? null : alive.size() == 1 ? alive.getFirst() : new Either(alive);
    }

    @Override
    public boolean canEnd() {
      for (Rule option : options) {
        if (option.canEnd()) return true;
      }
      return false;
    }
  }

  private record Repeat(Rule item, int least, int most) implements Rule {
    @Override
    public @Nullable Rule next(int b) {
      return new Sequence(item, repeat(item, least - 1, most - 1)).next(b);
    }

    @Override
    public boolean canEnd() {
      return least <= 0;
    }
  }

  public static Rule text(String text) {
    return words(List.of(text));
  }

  /** Returns any one of some words, of which there is at least one. */
  public static Rule words(Collection<String> words) {
    return new Words(
        words.stream()
            .map(word -> word.getBytes(UTF_8))
            .sorted(Arrays::compareUnsigned)
            .toArray(byte[][]::new),
        0,
        words.size(),
        0);
  }

  public static Rule oneOf(String characters) {
    return words(characters.chars().mapToObj(Character::toString).toList());
  }

  public static Rule sequence(Rule... parts) {
    Rule rule = DONE;
    for (int i = parts.length - 1; i >= 0; i--) rule = join(parts[i], rule);
    return rule;
  }

  public static Rule either(Rule... options) {
    return either(List.of(options));
  }

  public static Rule either(List<Rule> options) {
    return options.size() == 1 ? options.getFirst() : new Either(options);
  }

  public static Rule optional(Rule rule) {
    return either(rule, DONE);
  }

  /** Repeats a rule that is never empty. */
  public static Rule repeat(Rule item, int least, int most) {
    return most <= 0 ? DONE : new Repeat(item, least, most);
  }

  // The part being written stays on top, so that a byte costs the same at any depth of nesting.
  private static Rule join(Rule first, Rule rest) {
    if (first instanceof Sequence inner) return join(inner.first, new Sequence(inner.rest, rest));
    return first == Fixed.DONE ? rest : rest == Fixed.DONE ? first : new Sequence(first, rest);
  }
}
