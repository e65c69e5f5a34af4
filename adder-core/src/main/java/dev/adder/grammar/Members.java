package dev.adder.grammar;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * An object's members from some index on, in order. Each is built only when it is reached.
 *
 * @param requiredFrom how many are required from each index on
 * @param least how many more there must be
 */
record Members(
    List<Rule> rules, int[] requiredFrom, int from, int least, int most, Rule before, Rule between)
    implements Rule {
  /**
   * Returns some of the rules, with all that are required, unless no such choice is within the
   * bounds.
   */
  static Optional<Rule> of(
      List<Rule> rules, List<Boolean> required, int least, int most, Rule between) {
    int[] requiredFrom = new int[rules.size() + 1];
    for (int i = rules.size() - 1; i >= 0; i--)
      requiredFrom[i] = requiredFrom[i + 1] + (required.get(i) ? 1 : 0);
    return Math.max(least, requiredFrom[0]) > Math.min(most, rules.size())
        ? Optional.empty()
        : Optional.of(new Members(rules, requiredFrom, 0, least, most, Rules.DONE, between));
  }

  @Override
  public @Nullable Rule next(int b) {
    if (before.next(b) == null && !before.canEnd()) return null;
    var options = new ArrayList<Rule>();
    for (int i = from;
        i < rules.size() && i <= rules.size() - least && requiredFrom[i] == requiredFrom[from];
        i++) {
      if (requiredFrom[i + 1] < most)
        options.add(
            Rules.sequence(
                rules.get(i),
                new Members(rules, requiredFrom, i + 1, least - 1, most - 1, between, between)));
    }
    return options.isEmpty() ? null : Rules.sequence(before, Rules.either(options)).next(b);
  }

  @Override
  public boolean canEnd() {
    return requiredFrom[from] == 0 && least <= 0;
  }
}
