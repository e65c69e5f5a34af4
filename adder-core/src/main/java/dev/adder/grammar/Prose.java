package dev.adder.grammar;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Free text up to a marker, after which another rule holds. The marker's first byte must not occur
 * in it again.
 *
 * @param needed whether the text may not end before the marker
 */
public record Prose(byte[] marker, int matched, boolean needed, Rule then) implements Rule {
  public static Rule until(String marker, Rule then) {
    return new Prose(marker.getBytes(UTF_8), 0, true, then);
  }

  public static Rule unless(String marker, Rule then) {
    return new Prose(marker.getBytes(UTF_8), 0, false, then);
  }

  /**
   * Returns text that follows one rule after any of some markers at its start, and otherwise
   * another.
   */
  public static Rule branch(List<String> markers, Rule then, Rule otherwise) {
    return new Branch(Rules.words(markers), then, otherwise);
  }

  @Override
  public Rule next(int b) {
    int now = (byte) b == marker[matched] ? matched + 1 : (byte) b == marker[0] ? 1 : 0;
    return now == marker.length
        ? then
        : now == matched ? this : new Prose(marker, now, needed, then);
  }

  @Override
  public boolean canEnd() {
    return !needed;
  }

  private record Branch(Rule marker, Rule then, @Nullable Rule otherwise) implements Rule {
    @Override
    public @Nullable Rule next(int b) {
      Rule rest = marker.next(b);
      Rule other = otherwise == null ? null : otherwise.next(b);
      return rest == null ? other : rest.canEnd() ? then : new Branch(rest, then, other);
    }

    @Override
    public boolean canEnd() {
      return otherwise != null && otherwise.canEnd();
    }
  }
}
