package dev.adder.template;

import dev.adder.AdderException;
import dev.adder.Status;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Cuts a template into tokens, with Jinja's trim_blocks and lstrip_blocks on. */
final class Lexer {
  enum Kind {
    TEXT,
    PRINT,
    BLOCK,
    CLOSE,
    NAME,
    STRING,
    NUMBER,
    SYMBOL,
    END
  }

  record Token(Kind kind, String text, int line) {}

  private static final Pattern OPENING = Pattern.compile("\\{([{%#])([-+]?)");
  private static final Pattern RAW = Pattern.compile("\\s*raw\\s*(-?)%}");
  private static final Pattern END_RAW = Pattern.compile("\\{(%)([-+]?)\\s*endraw\\s*([-+]?)%}");
  private static final Pattern WORD =
      Pattern.compile(
          "([\\p{L}_][\\p{L}\\p{N}_]*)|(\\d[\\d_]*(?:\\.\\d+)?(?:[eE][-+]?\\d+)?)|\\*\\*|//|[=!<>]=|[-+*/%~<>=|.,:()\\[\\]{}]");

  private final String source;
  private final List<Token> tokens = new ArrayList<>();
  private int at;
  private int line = 1;
  private int counted;

  Lexer(String text) {
    String unix = text.replace("\r\n", "\n").replace('\r', '\n');
    source = unix.endsWith("\n") ? unix.substring(0, unix.length() - 1) : unix;
  }

  static AdderException syntaxError(int line, String problem) {
    return Status.CORRUPT_MODEL.error(
        "The chat template has an error at line %d: %s. Correct it, or use --raw to do without it.",
        line, problem);
  }

  List<Token> tokens() {
    Matcher opening = OPENING.matcher(source);
    while (opening.find(at)) {
      textBefore(opening);
      Matcher raw = RAW.matcher(source).region(at, source.length());
      if (opening.group(1).equals("#")) comment();
      else if (opening.group(1).equals("%") && raw.lookingAt()) raw(raw);
      else tag(opening.group(1).equals("%"));
    }
    add(Kind.TEXT, source.substring(at));
    add(Kind.END, "the end");
    return tokens;
  }

  private void textBefore(Matcher tag) {
    int end = tag.start();
    if (tag.group(2).equals("-")) {
      while (end > at && Strings.isSpace(source.charAt(end - 1))) end--;
    } else if (tag.group(2).isEmpty() && !tag.group(1).equals("{")) {
      int indent = end;
      while (indent > at
          && source.charAt(indent - 1) != '\n'
          && Strings.isSpace(source.charAt(indent - 1))) indent--;
      if (indent == 0 || source.charAt(indent - 1) == '\n') end = indent;
    }
    add(Kind.TEXT, source.substring(at, end));
    at = tag.end();
  }

  private void comment() {
    int end = source.indexOf("#}", at);
    if (end < 0) throw syntaxError(line, "a comment is not closed");
    String sign = end > at ? source.substring(end - 1, end) : "";
    at = end + 2;
    trimAfter(sign, true);
  }

  private void raw(Matcher start) {
    at = start.end();
    trimAfter(start.group(1), false);
    Matcher end = END_RAW.matcher(source);
    if (!end.find(at)) throw syntaxError(line, "a raw block is not closed");
    textBefore(end);
    trimAfter(end.group(3), true);
  }

  private void tag(boolean block) {
    add(block ? Kind.BLOCK : Kind.PRINT, block ? "{%" : "{{");
    String closing = block ? "%}" : "}}";
    Matcher word = WORD.matcher(source);
    for (int braces = 0; ; ) {
      skipSpace();
      if (at == source.length()) throw syntaxError(line, "a tag is not closed");
      char next = source.charAt(at);
      String sign = next == '-' || next == '+' ? String.valueOf(next) : "";
      if (braces == 0 && source.startsWith(closing, at + sign.length())) {
        add(Kind.CLOSE, closing);
        at += sign.length() + 2;
        trimAfter(sign, block);
        return;
      }
      if (next == '"' || next == '\'') {
        string(next);
      } else if (word.region(at, source.length()).lookingAt()) {
        add(
            word.group(1) != null ? Kind.NAME : word.group(2) != null ? Kind.NUMBER : Kind.SYMBOL,
            word.group());
        braces += next == '{' ? 1 : next == '}' ? -1 : 0;
        at = word.end();
      } else {
        throw syntaxError(line, "unexpected '" + next + "'");
      }
    }
  }

  private void string(char quote) {
    var value = new StringBuilder();
    for (at++; at < source.length() && source.charAt(at) != quote; ) {
      char next = source.charAt(at++);
      if (next == '\\' && at < source.length()) escape(source.charAt(at++), value);
      else value.append(next);
    }
    if (at++ == source.length()) throw syntaxError(line, "a string is not closed");
    add(Kind.STRING, value.toString());
  }

  private void escape(char letter, StringBuilder value) {
    int simple = "ntrbfav0\\'\"".indexOf(letter);
    int digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (simple >= 0) {
      value.append("\n\t\r\b\f\007\013\0\\'\"".charAt(simple));
    } else if (digits > 0) {
      try {
        value.appendCodePoint(HexFormat.fromHexDigits(source, at, at + digits));
      } catch (IllegalArgumentException | IndexOutOfBoundsException e) {
        throw syntaxError(line, "a string has a bad escape").because(e);
      }
      at += digits;
    } else if (letter != '\n') {
      value.append('\\').append(letter);
    }
  }

  private void trimAfter(String sign, boolean block) {
    if (sign.equals("-")) skipSpace();
    else if (block && !sign.equals("+") && source.startsWith("\n", at)) at++;
  }

  private void skipSpace() {
    while (at < source.length() && Strings.isSpace(source.charAt(at))) at++;
  }

  private void add(Kind kind, String text) {
    for (; counted < at; counted++) line += source.charAt(counted) == '\n' ? 1 : 0;
    if (kind != Kind.TEXT || !text.isEmpty()) tokens.add(new Token(kind, text, line));
  }
}
