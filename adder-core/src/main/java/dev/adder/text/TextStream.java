package dev.adder.text;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.CodingErrorAction;
import java.util.List;

/** Turns tokens into pieces of text that split no character and hold no part of a stop string. */
public final class TextStream {
  private final Tokenizer tokenizer;
  private final List<String> stops;
  private final CharsetDecoder decoder =
      UTF_8.newDecoder().onMalformedInput(CodingErrorAction.REPLACE);
  private final StringBuilder held = new StringBuilder();
  private ByteBuffer partial = ByteBuffer.allocate(0);
  private boolean stopped;

  public TextStream(Tokenizer tokenizer, List<String> stops) {
    this.tokenizer = tokenizer;
    this.stops = stops;
  }

  /** Takes a token, and returns the text that is now certain, which may be none. */
  public String accept(int token) {
    return advance(tokenizer.bytes(token), false);
  }

  /** Returns what was held back. */
  public String finish() {
    return advance(new byte[0], true);
  }

  /** Says whether a stop string has occurred. */
  public boolean isStopped() {
    return stopped;
  }

  private String advance(byte[] bytes, boolean last) {
    if (stopped) return "";
    partial =
        ByteBuffer.allocate(partial.remaining() + bytes.length).put(partial).put(bytes).flip();
    CharBuffer characters = CharBuffer.allocate(partial.remaining());
    decoder.decode(partial, characters, last);
    held.append(characters.flip());
    int certain = stops.stream().mapToInt(held::indexOf).filter(at -> at >= 0).min().orElse(-1);
    stopped = certain >= 0;
    if (!stopped) certain = last ? held.length() : startOfPossibleStop();
    String text = held.substring(0, certain);
    held.delete(0, certain);
    return text;
  }

  private int startOfPossibleStop() {
    for (int at = 0; at < held.length(); at++) {
      String rest = held.substring(at);
      if (stops.stream().anyMatch(stop -> stop.startsWith(rest))) return at;
    }
    return held.length();
  }
}
