package dev.adder.grammar;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;

/** Holds one answer to a rule, token by token. */
public final class Constraint {
  // No valid UTF-8 has this byte, so only free text takes it.
  private static final int NEVER_IN_JSON = 0xff;

  private final Lexicon lexicon;
  private final Set<Integer> endTokens;
  private Rule rule;
  private int patience;
  private boolean hasSought;
  private Optional<int[]> few = Optional.empty();

  /**
   * Starts an answer.
   *
   * @param patience after how many tokens prose that needs a marker is made to write it
   */
  public Constraint(Lexicon lexicon, Set<Integer> endTokens, Rule rule, int patience) {
    this.lexicon = lexicon;
    this.endTokens = endTokens;
    this.rule = rule;
    this.patience = patience;
  }

  public boolean allows(int token) {
    byte[] bytes = lexicon.bytes(token);
    if (endTokens.contains(token)) return rule.canEnd();
    return bytes.length == 0 ? rule.next(NEVER_IN_JSON) != null : rule.after(bytes) != null;
  }

  /** Lists the allowed tokens in order, unless they are many. */
  public Optional<int[]> few() {
    if (!hasSought) few = findFew();
    hasSought = true;
    return few;
  }

  private Optional<int[]> findFew() {
    return lexicon
        .few(rule)
        .map(
            tokens ->
                IntStream.concat(tokens, endTokens.stream().mapToInt(id -> id).filter(lexicon::has))
                    .filter(token -> !endTokens.contains(token) || rule.canEnd())
                    .sorted()
                    .toArray());
  }

  /** Takes an allowed token that does not end the answer. */
  public void accept(int token) {
    rule = requireNonNull(rule.after(lexicon.bytes(token)));
    hasSought = false;
    if (--patience <= 0 && rule instanceof Prose prose && prose.needed() && prose.matched() == 0) {
      rule = Rules.sequence(Rules.text(new String(prose.marker(), UTF_8)), prose.then());
      patience = Integer.MAX_VALUE;
    }
  }

  /** Says whether nothing more may be written. */
  public boolean isComplete() {
    return rule.equals(Rules.DONE);
  }
}
