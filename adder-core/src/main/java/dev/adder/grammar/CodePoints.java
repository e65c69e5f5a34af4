package dev.adder.grammar;

import java.util.Arrays;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/** A set of characters, as the starts and ends of its runs in order. */
record CodePoints(int[] edges) {
  private static final int END = Character.MAX_CODE_POINT + 1;
  static final CodePoints NONE = new CodePoints(new int[0]);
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
    return characters.codePoints().mapToObj(c -> range(c, c)).reduce(NONE, CodePoints::or);
  }

  boolean isEmpty() {
    return edges.length == 0;
  }

  boolean hasAnyOf(int first, int last) {
    int found = Arrays.binarySearch(edges, first);
    int next = found >= 0 ? found + 1 : -found - 1;
    return first <= last && (next % 2 == 1 || next < edges.length && edges[next] <= last);
  }

  CodePoints or(CodePoints other) {
    return combine(other, c -> hasAnyOf(c, c) || other.hasAnyOf(c, c));
  }

  CodePoints and(CodePoints other) {
    return combine(other, c -> hasAnyOf(c, c) && other.hasAnyOf(c, c));
  }

  CodePoints not() {
    return combine(range(0, END - 1), c -> c < END && !hasAnyOf(c, c));
  }

  private CodePoints combine(CodePoints other, IntPredicate has) {
    return new CodePoints(
        IntStream.concat(IntStream.of(edges), IntStream.of(other.edges))
            .sorted()
            .distinct()
            .filter(c -> has.test(c) != (c > 0 && has.test(c - 1)))
            .toArray());
  }
}
