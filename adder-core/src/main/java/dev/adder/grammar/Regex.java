package dev.adder.grammar;

import dev.adder.AdderException;
import dev.adder.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Reads JavaScript's regular expressions, which JSON Schema's patterns are. Where validators
 * disagree on a character, it is taken to be on whichever side makes the pattern fail.
 */
final class Regex {
  static final Node ANY_TEXT = new Repeat(new One(CodePoints.WRITABLE), 0, Integer.MAX_VALUE);
  private static final Node START = new Behind(CodePoints.ALL, false);
  private static final Node END = new Ahead(new One(CodePoints.ALL), false);
  private static final CodePoints ASCII_SPACES = CodePoints.of(" \t\n\013\f\r");
  private static final int MAX_LENGTH = 4096;
  private static final int MAX_DEPTH = 50;
  private static final Pattern COUNT = Pattern.compile("\\{(\\d{1,9})(,(\\d{1,9})?)?}");
  private static final Pattern GROUP =
      Pattern.compile("\\((\\?(?<flags>[isu]*):|\\?P?<\\w+>|(?!\\?))");
  private static final Pattern FLAGS = Pattern.compile("\\(\\?([isu]+)\\)");
  private static final Pattern LOOK = Pattern.compile("\\(\\?(<?)([=!])");
  private static final Pattern NUMBERED =
      Pattern.compile(
          "u\\p{XDigit}{4}|x\\p{XDigit}{2}|[ux]\\{(10|0)?\\p{XDigit}{1,4}}|[ux]\\{0?\\p{XDigit}{5}}");
  private static final Pattern PROPERTY = Pattern.compile("([pP])(?:\\{([\\w=]+)}|([A-Z]))");

  sealed interface Node {}

  record One(CodePoints set) implements Node {}

  record Sequence(List<Node> parts) implements Node {}

  record Either(List<Node> options) implements Node {}

  record Repeat(Node item, int least, int most) implements Node {}

  /** Takes no character, but asks about the text on one side. */
  sealed interface Assertion extends Node {}

  record Ahead(Node text, boolean wanted) implements Assertion {}

  record Behind(CodePoints set, boolean wanted) implements Assertion {}

  private final String source;
  private int at;
  private boolean anchoredStart;
  private boolean anchoredEnd;
  private String flags = "";
  private int looking;

  // Whether a match of what is being read counts against the text.
  private boolean opposed;

  private Regex(String source, boolean opposed) {
    this.source = source;
    this.opposed = opposed;
  }

  /** Returns the texts in which the pattern finds a match. */
  static Node parse(String pattern) {
    return new Regex(pattern, false).whole();
  }

  /** Returns the texts in which it finds none. */
  static Node unlike(String pattern) {
    return new Sequence(
        List.of(
            new Ahead(new Sequence(List.of(new Regex(pattern, true).whole(), END)), false),
            ANY_TEXT));
  }

  private Node whole() {
    if (source.length() > MAX_LENGTH) throw unsupported("more than " + MAX_LENGTH + " characters");
    Node node = either(0);
    if (at < source.length()) throw unsupported("an unmatched bracket");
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
        Matcher more = ahead(FLAGS);
        if (more.lookingAt()) {
          at = more.end();
          flags += more.group(1);
        } else if (take("^") || take("\\A")) parts.add(anchor(START));
        else if (take("$") || take("\\z") || take("\\Z")) parts.add(anchor(END));
        else parts.add(repeated(atom(depth)));
      }
      options.add(depth == 0 ? searched(parts) : new Sequence(parts));
    } while (take("|"));
    return new Either(options);
  }

  // An anchor in one branch of a group is taken to be meant for all, as in pydantic's Decimal.
  private Node anchor(Node anchor) {
    anchoredStart |= looking == 0 && !opposed && anchor.equals(START);
    anchoredEnd |= looking == 0 && !opposed && anchor.equals(END);
    return anchor;
  }

  private Node searched(List<Node> parts) {
    if (!parts.isEmpty() && parts.getFirst().equals(START)) parts.removeFirst();
    else if (!anchoredStart) parts.addFirst(ANY_TEXT);
    if (!parts.isEmpty() && parts.getLast().equals(END)) parts.removeLast();
    else if (!anchoredEnd) parts.add(ANY_TEXT);
    return new Sequence(parts);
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
    Matcher look = ahead(LOOK);
    if (look.lookingAt()) return lookAround(look, depth);
    if (source.charAt(at) == '(') {
      Matcher group = ahead(GROUP);
      if (!group.lookingAt()) throw unsupported("a flag other than i, s and u");
      return group(group.end(), Objects.requireNonNullElse(group.group("flags"), ""), depth);
    }
    if (take("\\b")) return boundary(true);
    if (take("\\B")) return boundary(false);
    if ("*+?".indexOf(source.charAt(at)) >= 0) throw unsupported("a repeat of nothing");
    if (take("."))
      return new One(
          CodePoints.of(flags.contains("s") ? "" : opposed ? "\n" : "\n\r\u0085\u2028\u2029")
              .not());
    return new One(take("[") ? set() : cased(character(opposed), opposed));
  }

  private Node group(int first, String moreFlags, int depth) {
    String outer = flags;
    at = first;
    flags += moreFlags;
    Node inner = either(depth + 1);
    flags = outer;
    if (!take(")")) throw unsupported("an unmatched bracket");
    return inner;
  }

  private Node lookAround(Matcher look, int depth) {
    boolean wanted = look.group(2).equals("=");
    opposed ^= !wanted;
    looking++;
    Node inner = group(look.end(), "", depth);
    looking--;
    opposed ^= !wanted;
    if (look.group(1).isEmpty()) return new Ahead(inner, wanted);
    if (inner instanceof Either(List<Node> options)
        && options.size() == 1
        && options.getFirst() instanceof Sequence(List<Node> parts)
        && parts.size() == 1
        && parts.getFirst() instanceof One(CodePoints set)) return new Behind(set, wanted);
    throw unsupported("a look-behind at more than one character");
  }

  // To JavaScript only ASCII makes words, and to Python any letter does.
  private Node boundary(boolean wanted) {
    CodePoints anyWord =
        Stream.of("L", "M", "N")
            .map(name -> UnicodeSets.property(name).orElseThrow())
            .reduce(CodePoints.WORD, CodePoints::or);
    Function<Boolean, CodePoints> word = is -> is == opposed ? anyWord : CodePoints.WORD;
    return new Either(
        Stream.of(true, false)
            .<Node>map(
                before ->
                    new Sequence(
                        List.of(
                            new Behind(word.apply(before), before),
                            new Ahead(new One(word.apply(before != wanted)), before != wanted))))
            .toList());
  }

  private CodePoints cased(CodePoints set, boolean against) {
    return flags.contains("i") ? UnicodeSets.inAnyCase(set, against) : set;
  }

  private CodePoints set() {
    boolean negated = take("^");
    boolean against = negated != opposed;
    CodePoints all = CodePoints.NONE;
    while (!take("]")) {
      CodePoints part = character(against);
      if (isSingle(part) && !source.startsWith("-]", at) && take("-")) {
        CodePoints last = character(against);
        if (isSingle(last) && last.edges()[0] < part.edges()[0])
          throw unsupported("a range that runs backwards");
        part =
            isSingle(last)
                ? CodePoints.range(part.edges()[0], last.edges()[0])
                : part.or(last).or(CodePoints.of("-"));
      }
      all = all.or(part);
    }
    return negated ? cased(all, against).not() : cased(all, against);
  }

  private static boolean isSingle(CodePoints set) {
    return set.edges().length == 2 && set.edges()[1] - set.edges()[0] == 1;
  }

  private CodePoints character(boolean against) {
    boolean escaped = take("\\");
    if (at == source.length()) throw unsupported("an unfinished set or escape");
    Matcher number = ahead(NUMBERED);
    if (escaped && number.lookingAt()) {
      at = number.end();
      int code = Integer.parseInt(number.group().replaceAll("[ux{}]", ""), 16);
      return CodePoints.range(code, code);
    }
    Matcher property = ahead(PROPERTY);
    if (escaped && property.lookingAt()) {
      at = property.end();
      CodePoints set =
          UnicodeSets.property(Objects.requireNonNullElse(property.group(2), property.group(3)))
              .orElseThrow(() -> unsupported("\\" + property.group()));
      return property.group(1).equals("p") ? set : set.not();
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
      case 's' -> against ? CodePoints.SPACES : ASCII_SPACES;
      case 'S' -> (against ? ASCII_SPACES : CodePoints.SPACES).not();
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
