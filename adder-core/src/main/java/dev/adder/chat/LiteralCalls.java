package dev.adder.chat;

import dev.adder.grammar.Notation;
import dev.adder.io.Json;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads calls whose arguments are in Python's or Gemma's notation, and writes them as JSON. */
final class LiteralCalls implements CallReader {
  private static final Pattern PYTHON_CALL = Pattern.compile("([\\w.:-]+)(?=\\()");
  private static final Pattern GEMMA_CALL = Pattern.compile(">call:([^{]+)(?=\\{)");
  private static final Pattern TOKEN =
      Pattern.compile(
          "\\s*+(?:(?<quote>[\"']|"
              + Pattern.quote(Notation.GEMMA_QUOTE)
              + ")|(?<sign>[=:,(){}\\[\\]])|(?<word>(?>"
              + Notation.WORD
              + "))(?=(?<next>[\\s\\S])))");

  private final Pattern start;
  private int calls;
  private int depth;
  private String quote = "";

  LiteralCalls(Notation notation) {
    start = notation == Notation.GEMMA ? GEMMA_CALL : PYTHON_CALL;
  }

  @Override
  public void read(StringBuilder text, Consumer<Event> events) {
    while (true) {
      if (depth == 0) {
        Matcher header = start.matcher(text);
        if (!header.find()) return;
        events.accept(new Event.Call(calls++, header.group(1)));
        text.delete(0, header.end());
      }
      var json = new StringBuilder();
      boolean more;
      do {
        more = quote.isEmpty() ? readToken(text, json) : readString(text, json);
      } while (more && depth > 0);
      if (!json.isEmpty()) events.accept(new Event.Arguments(calls - 1, json.toString()));
      if (!more) return;
    }
  }

  private boolean readToken(StringBuilder text, StringBuilder json) {
    Matcher token = TOKEN.matcher(text);
    if (!token.lookingAt()) return false;
    if (token.group("quote") != null) {
      quote = token.group("quote");
      json.append('"');
    } else if (token.group("word") != null) {
      json.append(
          "=:".contains(token.group("next"))
              ? Json.write(token.group("word"))
              : Notation.inJson(token.group("word")));
    } else {
      String sign = token.group("sign");
      depth += "({[".contains(sign) ? 1 : ")}]".contains(sign) ? -1 : 0;
      json.append(
          switch (sign) {
            case "(" -> "{";
            case ")" -> "}";
            case "=", ":" -> ": ";
            case "," -> ", ";
            default -> sign;
          });
    }
    text.delete(0, token.end());
    return true;
  }

  // A string is passed on as it comes, since it may be a whole file.
  private boolean readString(StringBuilder text, StringBuilder json) {
    boolean escapes = !quote.equals(Notation.GEMMA_QUOTE);
    String rest = text.toString();
    int certain = escapes ? rest.length() : ReplyParser.startOfPossible(quote, rest);
    int at = 0;
    while (at < certain && !rest.startsWith(quote, at)) {
      char c = rest.charAt(at);
      if (escapes && c == '\\') {
        if (at + 1 == certain) break;
        json.append(rest, rest.charAt(at + 1) == '\'' ? at + 1 : at, at + 2);
        at++;
      } else if (c < ' ' || c == '"' || c == '\\') {
        String quoted = Json.write(String.valueOf(c));
        json.append(quoted, 1, quoted.length() - 1);
      } else {
        json.append(c);
      }
      at++;
    }
    boolean ends = rest.startsWith(quote, at);
    text.delete(0, ends ? at + quote.length() : at);
    if (ends) {
      json.append('"');
      quote = "";
    }
    return ends;
  }
}
