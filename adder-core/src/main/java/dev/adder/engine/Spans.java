package dev.adder.engine;

import dev.adder.backend.Batch;
import dev.adder.picture.Picture;
import dev.adder.picture.Size;
import dev.adder.picture.View;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;

/** Where a prompt's pictures are. */
public final class Spans {
  public static final Spans NONE = new Spans(List.of());

  /**
   * The tokens of one view of a picture.
   *
   * @param digest names the picture, the view and the tower together
   */
  public record Span(int start, Size tokens, Picture picture, View view, String digest) {
    int end() {
      return start + tokens.area();
    }

    public Span movedBy(int positions) {
      return new Span(start + positions, tokens, picture, view, digest);
    }
  }

  /** A span, and the time of its rows. A picture takes only as long as its longer side. */
  private record Timed(Span span, int time) {
    int timeAfter(int position) {
      return time + Math.max(span.tokens.width(), span.tokens.height()) + position - span.end();
    }
  }

  private final NavigableMap<Integer, Timed> byStart = new TreeMap<>();

  /** Takes them in order. */
  public Spans(List<Span> spans) {
    for (Span span : spans)
      byStart.put(
          span.start,
          new Timed(
              span,
              byStart.isEmpty()
                  ? span.start
                  : byStart.lastEntry().getValue().timeAfter(span.start)));
  }

  public boolean isEmpty() {
    return byStart.isEmpty();
  }

  public List<Picture> pictures() {
    return byStart.values().stream().map(timed -> timed.span.picture).distinct().toList();
  }

  /** Returns the spans after some more tokens. */
  public Spans shifted(int tokens) {
    return new Spans(
        within(0, Integer.MAX_VALUE).stream().map(span -> span.movedBy(tokens)).toList());
  }

  /** Returns the spans that have a row among some positions. */
  List<Span> within(int from, int to) {
    if (byStart.isEmpty() || from >= to) return List.of();
    return byStart
        .subMap(Objects.requireNonNullElse(byStart.floorKey(from), from), to)
        .values()
        .stream()
        .map(Timed::span)
        .filter(span -> span.end() > from)
        .toList();
  }

  /** Returns the digests of those spans, by their starts. */
  NavigableMap<Integer, String> digests(int from, int to) {
    var digests = new TreeMap<Integer, String>();
    within(from, to).forEach(span -> digests.put(span.start, span.digest));
    return digests;
  }

  /** Adds a row to a batch, given the values of each span's rows. */
  void addTo(
      Batch batch,
      int token,
      int position,
      int[] pages,
      boolean wantsLogits,
      Map<Span, float[][]> values) {
    Map.Entry<Integer, Timed> latest = byStart.floorEntry(position);
    boolean isPicture = latest != null && position < latest.getValue().span.end();
    // Gemma 4 looks up the padding token for its layers' own embeddings.
    batch.add(isPicture ? 0 : token, position, pages, wantsLogits);
    if (latest == null) return;
    Timed timed = latest.getValue();
    if (isPicture) {
      int row = position - timed.span.start;
      batch.locate(
          timed.time,
          timed.time + row / timed.span.tokens.width(),
          timed.time + row % timed.span.tokens.width());
      batch.show(Objects.requireNonNull(values.get(timed.span))[row], timed.span.end());
    } else {
      int time = timed.timeAfter(position);
      batch.locate(time, time, time);
    }
  }
}
