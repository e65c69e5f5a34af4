package dev.adder.text;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A string that remembers which characters are foreign: a user's or a model's rather than the
 * template's. Foreign characters never form a control token. Equality ignores the marks.
 */
public final class Text {
  public static final Text EMPTY = trusted("");

  private final String value;
  private final @Nullable BitSet foreign;

  private Text(String value, @Nullable BitSet foreign) {
    this.value = value;
    this.foreign = foreign == null || foreign.isEmpty() ? null : foreign;
  }

  public static Text trusted(String value) {
    return new Text(value, null);
  }

  public static Text foreign(String value) {
    var all = new BitSet(value.length());
    all.set(0, value.length());
    return new Text(value, all);
  }

  /** Returns a string made from this one in a way that loses track of single characters. */
  public Text derive(String changed) {
    return foreign == null ? trusted(changed) : foreign(changed);
  }

  public int length() {
    return value.length();
  }

  public Text substring(int start, int end) {
    return new Text(value.substring(start, end), foreign == null ? null : foreign.get(start, end));
  }

  /** Returns the text between the places where the template itself wrote a marker. */
  public List<Text> splitAt(String marker) {
    var pieces = new ArrayList<Text>();
    int start = 0;
    for (int at = value.indexOf(marker);
        at >= 0;
        at = value.indexOf(marker, Math.max(start, at + 1))) {
      if (!isTrusted(at, at + marker.length())) continue;
      pieces.add(substring(start, at));
      start = at + marker.length();
    }
    pieces.add(substring(start, length()));
    return pieces;
  }

  boolean isTrusted(int start, int end) {
    for (int i = start; foreign != null && i < end; i++) {
      if (foreign.get(i)) return false;
    }
    return true;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Text text && value.equals(text.value);
  }

  @Override
  public int hashCode() {
    return value.hashCode();
  }

  @Override
  public String toString() {
    return value;
  }

  /** Joins texts, keeping their marks. */
  public static final class Builder {
    private final StringBuilder value = new StringBuilder();
    private final BitSet foreign = new BitSet();

    public Builder() {}

    public Builder add(String trusted) {
      value.append(trusted);
      return this;
    }

    public Builder add(Text text) {
      BitSet marks = text.foreign;
      for (int start = marks == null ? -1 : marks.nextSetBit(0); marks != null && start >= 0; ) {
        int end = marks.nextClearBit(start);
        foreign.set(value.length() + start, value.length() + end);
        start = marks.nextSetBit(end);
      }
      return add(text.value);
    }

    public int length() {
      return value.length();
    }

    public Text build() {
      return new Text(value.toString(), (BitSet) foreign.clone());
    }
  }
}
