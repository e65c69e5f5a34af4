package dev.adder.template;

import dev.adder.AdderException;
import dev.adder.template.Lexer.Kind;
import dev.adder.template.Lexer.Token;
import java.util.List;
import java.util.function.Supplier;

/** The parsers' place in a template. */
final class Tokens {
  private static final int MAX_DEPTH = 100;

  private final List<Token> tokens;
  private int at;
  private int depth;

  Tokens(List<Token> tokens) {
    this.tokens = tokens;
  }

  Token peek(int ahead) {
    return tokens.get(Math.min(at + ahead, tokens.size() - 1));
  }

  Token next() {
    at++;
    return peek(-1);
  }

  boolean is(Kind kind) {
    return peek(0).kind() == kind;
  }

  /** Says whether the token some way ahead is a given name or symbol. */
  boolean is(int ahead, String word) {
    Token token = peek(ahead);
    return (token.kind() == Kind.NAME || token.kind() == Kind.SYMBOL) && token.text().equals(word);
  }

  boolean skip(String word) {
    boolean found = is(0, word);
    if (found) at++;
    return found;
  }

  void expect(String word) {
    if (!skip(word)) throw unexpected("'" + word + "'");
  }

  String expect(Kind kind) {
    if (!is(kind)) throw unexpected(kind == Kind.NAME ? "a name" : "the tag's end");
    return next().text();
  }

  /** Parses something nested, refusing to go deeper than the stack allows. */
  <T> T nested(Supplier<T> parse) {
    if (++depth > MAX_DEPTH) throw error("it nests deeper than " + MAX_DEPTH + " levels");
    T parsed = parse.get();
    depth--;
    return parsed;
  }

  AdderException unexpected(String wanted) {
    return error("expected " + wanted + " but found '" + peek(0).text() + "'");
  }

  AdderException error(String problem) {
    return Lexer.syntaxError(peek(0).line(), problem);
  }
}
