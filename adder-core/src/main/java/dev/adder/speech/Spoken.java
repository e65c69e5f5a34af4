package dev.adder.speech;

import dev.adder.Transcript;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;

/** A transcript. */
record Spoken(String language, Duration duration, List<Segment> segments) implements Transcript {
  record Part(
      Duration start,
      Duration end,
      String text,
      List<Word> words,
      List<Integer> tokens,
      double temperature,
      double logProbability,
      double compressionRatio,
      double noSpeechProbability)
      implements Segment {}

  @Override
  public String text() {
    return segments.stream().map(Segment::text).collect(Collectors.joining()).strip();
  }

  @Override
  public String srt() {
    return Subtitles.SRT.of(segments);
  }

  @Override
  public String vtt() {
    return Subtitles.VTT.of(segments);
  }
}
