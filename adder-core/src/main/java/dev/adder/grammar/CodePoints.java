package dev.adder.grammar;

import java.util.Arrays;
import java.util.BitSet;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A set of characters, as the starts and ends of its runs in order. */
record CodePoints(int[] edges) {
  private static final int END = Character.MAX_CODE_POINT + 1;
  static final CodePoints NONE = new CodePoints(new int[0]);
  static final CodePoints ALL = range(0, END - 1);
  static final CodePoints DIGITS = range('0', '9');
  static final CodePoints WORD = DIGITS.or(range('a', 'z')).or(range('A', 'Z')).or(of("_"));
  static final CodePoints SPACES =
      of(" \t\n\r\f\u0085\u00a0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff")
          .or(range(0x2000, 0x200a));

  /** What a JSON string can hold without a numeric escape. */
  static final CodePoints WRITABLE =
      range(' ', 0xd7ff).or(range(0xe000, END - 1)).or(of("\b\f\n\r\t"));

  static CodePoints range(int first, int last) {
    return new CodePoints(new int[] {first, last + 1});
  }

  static CodePoints of(String characters) {
    return of(characters.codePoints());
  }

  static CodePoints of(IntStream characters) {
    var set = new BitSet();
    characters.forEach(set::set);
    IntStream.Builder edges = IntStream.builder();
    for (int first = set.nextSetBit(0); first >= 0; first = set.nextSetBit(set.nextClearBit(first)))
      edges.add(first).add(set.nextClearBit(first));
    return new CodePoints(edges.build().toArray());
  }

  boolean isEmpty() {
    return edges.length == 0;
  }

  boolean has(int character) {
    return hasAnyOf(character, character);
  }

  boolean hasAnyOf(int first, int last) {
    int found = Arrays.binarySearch(edges, first);
    int next = found >= 0 ? found + 1 : -found - 1;
    return first <= last && (next % 2 == 1 || next < edges.length && edges[next] <= last);
  }

  CodePoints or(CodePoints other) {
    return combine(other, count -> count > 0);
  }

  CodePoints and(CodePoints other) {
    return combine(other, count -> count == 2);
  }

  CodePoints not() {
    return combine(ALL, count -> count == 1);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof CodePoints set && Arrays.equals(edges, set.edges);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(edges);
  }

  // Keeps characters by how many of the two sets have them.
  private CodePoints combine(CodePoints other, IntPredicate keeps) {
    int[] merged = new int[edges.length + other.edges.length];
    int size = 0;
    for (int i = 0, j = 0; i + j < merged.length; ) {
      int own = i < edges.length ? edges[i] : Integer.MAX_VALUE;
      int others = j < other.edges.length ? other.edges[j] : Integer.MAX_VALUE;
      if (own <= others) i++;
      if (others <= own) j++;
      if (keeps.test(i % 2 + j % 2) != (size % 2 == 1)) merged[size++] = Math.min(own, others);
    }
    return new CodePoints(Arrays.copyOf(merged, size));
  }
}
