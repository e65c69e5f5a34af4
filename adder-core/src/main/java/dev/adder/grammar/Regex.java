package dev.adder.grammar;

import dev.adder.AdderException;
import dev.adder.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads the regular part of JavaScript's regular expressions, which JSON Schema's patterns are. */
final class Regex {
  static final Node ANY_TEXT = new Repeat(new One(CodePoints.WRITABLE), 0, Integer.MAX_VALUE);

  private static final CodePoints ASCII_SPACES = CodePoints.of(" \t\n\013\f\r");
  private static final int MAX_LENGTH = 4096;
  private static final int MAX_DEPTH = 50;
  private static final Pattern COUNT = Pattern.compile("\\{(\\d{1,9})(,(\\d{1,9})?)?}");
  private static final Pattern GROUP = Pattern.compile("\\((\\?:|\\?P?<\\w+>|(?!\\?))");
  private static final Pattern NUMBERED = Pattern.compile("u\\p{XDigit}{4}|x\\p{XDigit}{2}");

  sealed interface Node {}

  record One(CodePoints set) implements Node {}

  record Sequence(List<Node> parts) implements Node {}

  record Either(List<Node> options) implements Node {}

  record Repeat(Node item, int least, int most) implements Node {}

  private final String source;
  private int at;
  private boolean anchoredStart;
  private boolean anchoredEnd;

  private Regex(String source) {
    this.source = source;
  }

  /** Returns the texts in which the pattern finds a match. */
  static Node parse(String pattern) {
    var parser = new Regex(pattern);
    if (pattern.length() > MAX_LENGTH)
      throw parser.unsupported("more than " + MAX_LENGTH + " characters");
    Node node = parser.either(0);
    if (parser.at < pattern.length()) throw parser.unsupported("an unmatched bracket");
    return node;
  }

  private Node either(int depth) {
    if (depth > MAX_DEPTH) throw unsupported("groups nested more than " + MAX_DEPTH + " deep");
    var options = new ArrayList<Node>();
    do {
      if (depth == 0) {
        anchoredStart = false;
        anchoredEnd = false;
      }
      var parts = new ArrayList<Node>();
      while (at < source.length() && "|)".indexOf(source.charAt(at)) < 0) {
        if (take("^")) anchoredStart = true;
        else if (take("$")) anchoredEnd = true;
        else parts.add(repeated(atom(depth)));
      }
      if (depth == 0 && !anchoredStart) parts.addFirst(ANY_TEXT);
      if (depth == 0 && !anchoredEnd) parts.add(ANY_TEXT);
      options.add(new Sequence(parts));
    } while (take("|"));
    return new Either(options);
  }

  private Node repeated(Node item) {
    Matcher count = ahead(COUNT);
    Node node;
    if (count.lookingAt()) {
      at = count.end();
      int least = Integer.parseInt(count.group(1));
      node =
          new Repeat(
              item,
              least,
              count.group(2) == null
                  ? least
                  : count.group(3) == null ? Integer.MAX_VALUE : Integer.parseInt(count.group(3)));
    } else if (take("*")) node = new Repeat(item, 0, Integer.MAX_VALUE);
    else if (take("+")) node = new Repeat(item, 1, Integer.MAX_VALUE);
    else if (take("?")) node = new Repeat(item, 0, 1);
    else return item;
    take("?");
    return node;
  }

  private Node atom(int depth) {
    if (source.charAt(at) == '(') {
      Matcher group = ahead(GROUP);
      if (!group.lookingAt()) throw unsupported("a look-around or a flag");
      at = group.end();
      Node inner = either(depth + 1);
      if (!take(")")) throw unsupported("an unmatched bracket");
      return inner;
    }
    if ("*+?".indexOf(source.charAt(at)) >= 0) throw unsupported("a repeat of nothing");
    return new One(
        take("[")
            ? set()
            : take(".") ? CodePoints.of("\n\r\u0085\u2028\u2029").not() : character(false));
  }

  private CodePoints set() {
    boolean negated = take("^");
    CodePoints all = CodePoints.NONE;
    while (!take("]")) {
      CodePoints part = character(negated);
      if (isSingle(part) && !source.startsWith("-]", at) && take("-")) {
        CodePoints last = character(negated);
        if (isSingle(last) && last.edges()[0] < part.edges()[0])
          throw unsupported("a range that runs backwards");
        part =
            isSingle(last)
                ? CodePoints.range(part.edges()[0], last.edges()[0])
                : part.or(last).or(CodePoints.of("-"));
      }
      all = all.or(part);
    }
    return negated ? all.not() : all;
  }

  private static boolean isSingle(CodePoints set) {
    return set.edges().length == 2 && set.edges()[1] - set.edges()[0] == 1;
  }

  private CodePoints character(boolean negated) {
    boolean escaped = take("\\");
    if (at == source.length()) throw unsupported("an unfinished set or escape");
    Matcher number = ahead(NUMBERED);
    if (escaped && number.lookingAt()) {
      at = number.end();
      int code = Integer.parseInt(number.group().substring(1), 16);
      return CodePoints.range(code, code);
    }
    int c = source.codePointAt(at);
    at += Character.charCount(c);
    if (!escaped || !Character.isLetterOrDigit(c)) return CodePoints.range(c, c);
    return switch (c) {
      case 'd' -> CodePoints.DIGITS;
      case 'D' -> CodePoints.DIGITS.not();
      case 'w' -> CodePoints.WORD;
      case 'W' -> CodePoints.WORD.not();
      // Validators disagree on spaces beyond ASCII, so none is ever written for either class.
      case 's' -> negated ? CodePoints.SPACES : ASCII_SPACES;
      case 'S' -> (negated ? ASCII_SPACES : CodePoints.SPACES).not();
      case 'n', 'r', 't', 'f', 'v', '0' ->
          CodePoints.of(String.valueOf("\n\r\t\f\013\0".charAt("nrtfv0".indexOf(c))));
      default -> throw unsupported("\\" + Character.toString(c));
    };
  }

  private Matcher ahead(Pattern pattern) {
    return pattern.matcher(source).region(at, source.length());
  }

  private boolean take(String text) {
    boolean found = source.startsWith(text, at);
    if (found) at += text.length();
    return found;
  }

  private AdderException unsupported(String what) {
    return Status.UNSUPPORTED.error(
        "The schema's pattern '%s' has %s, which Adder cannot enforce. Write it without.",
        source, what);
  }
}
