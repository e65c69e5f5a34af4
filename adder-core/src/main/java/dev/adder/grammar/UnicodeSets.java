package dev.adder.grammar;

import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntUnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import java.util.stream.IntStream;

/** The sets of characters that the JDK's tables of Unicode give. */
final class UnicodeSets {
  private static final Map<String, CodePoints> PROPERTIES = new ConcurrentHashMap<>();

  // The JDK knows these by their short names only.
  private static final Map<String, String> CATEGORIES =
      Map.of(
          "Uppercase_Letter",
          "Lu",
          "Lowercase_Letter",
          "Ll",
          "Titlecase_Letter",
          "Lt",
          "Other_Letter",
          "Lo",
          "Mark",
          "M",
          "Number",
          "N",
          "Decimal_Number",
          "Nd",
          "Symbol",
          "S",
          "Currency_Symbol",
          "Sc",
          "Separator",
          "Z");

  private static final class Cased {
    static final int[] LETTERS =
        IntStream.range(0, 0x20000)
            .filter(c -> Character.toUpperCase(c) != c || Character.toLowerCase(c) != c)
            .toArray();
  }

  private UnicodeSets() {}

  /** Finds what \p names, such as L, Script=Han or Emoji. */
  static Optional<CodePoints> property(String given) {
    String name = given.replaceFirst("^(General_Category|gc|Script|sc)=", "");
    if (name.matches("Regional_Indicator|RI"))
      return Optional.of(CodePoints.range(0x1f1e6, 0x1f1ff));
    if (name.equals("Any")) return Optional.of(CodePoints.ALL);
    if (!name.matches("\\w+")) return Optional.empty();
    try {
      Matcher one =
          Pattern.compile("\\p{Is" + CATEGORIES.getOrDefault(name, name) + "}").matcher("");
      return Optional.of(
          PROPERTIES.computeIfAbsent(
              name.toLowerCase(Locale.ROOT),
              _ ->
                  CodePoints.of(
                      IntStream.rangeClosed(0, Character.MAX_CODE_POINT)
                          .filter(c -> one.reset(Character.toString(c)).matches()))));
    } catch (PatternSyntaxException unknown) {
      return Optional.empty();
    }
  }

  /**
   * Adds the letters' other cases. Validators disagree on those that do not change back, such as
   * the Kelvin sign.
   */
  static CodePoints inAnyCase(CodePoints set, boolean withDisputed) {
    IntUnaryOperator other =
        c -> Character.toUpperCase(c) == c ? Character.toLowerCase(c) : Character.toUpperCase(c);
    CodePoints paired =
        set.or(
            CodePoints.of(
                IntStream.of(Cased.LETTERS)
                    .filter(
                        c ->
                            set.has(other.applyAsInt(c))
                                && other.applyAsInt(other.applyAsInt(c)) == c)));
    if (!withDisputed) return paired;
    IntUnaryOperator folded = c -> Character.toLowerCase(Character.toUpperCase(c));
    CodePoints folds = CodePoints.of(IntStream.of(Cased.LETTERS).filter(set::has).map(folded));
    return paired.or(
        CodePoints.of(IntStream.of(Cased.LETTERS).filter(c -> folds.has(folded.applyAsInt(c)))));
  }
}
