package dev.adder.text;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.CodingErrorAction;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Turns tokens into pieces of text that split no character and hold no part of a stop string. */
public final class TextStream {
  private final IntFunction<byte[]> spelling;
  private final Respelling respelling;
  private final Predicate<String> endsStops;
  private List<String> stops;
  private final CharsetDecoder decoder =
      UTF_8.newDecoder().onMalformedInput(CodingErrorAction.REPLACE);
  private final StringBuilder held = new StringBuilder();
  private ByteBuffer partial = ByteBuffer.allocate(0);
  private @Nullable String stop;

  public TextStream(IntFunction<byte[]> spelling, List<String> stops) {
    this(spelling, new Respelling(Map.of()), stops, _ -> false);
  }

  /**
   * Takes also what says, of the text held before a stop string, that no stop counts from there on.
   */
  public TextStream(
      IntFunction<byte[]> spelling,
      Respelling respelling,
      List<String> stops,
      Predicate<String> endsStops) {
    this.endsStops = endsStops;
    this.spelling = spelling;
    this.respelling = respelling;
    this.stops = stops;
  }

  /** Takes a token, and returns the text that is now certain, which may be none. */
  public String accept(int token) {
    return advance(spelling.apply(token), false);
  }

  /** Returns what was held back. */
  public String finish() {
    return advance(new byte[0], true);
  }

  /** Returns the stop string that has occurred, if any. */
  public Optional<String> stop() {
    return Optional.ofNullable(stop);
  }

  private String advance(byte[] bytes, boolean last) {
    if (stop != null) return "";
    partial =
        ByteBuffer.allocate(partial.remaining() + bytes.length).put(partial).put(bytes).flip();
    CharBuffer characters = CharBuffer.allocate(partial.remaining());
    decoder.decode(partial, characters, last);
    held.append(respelling.accept(characters.flip(), last));
    stop =
        stops.stream()
            .filter(each -> held.indexOf(each) >= 0)
            .min(Comparator.comparingInt(held::indexOf))
            .orElse(null);
    if (stop != null && endsStops.test(held.substring(0, held.indexOf(stop)))) {
      stop = null;
      stops = List.of();
    }
    int certain = stop != null ? held.indexOf(stop) : last ? held.length() : startOfPossibleStop();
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
