package dev.adder.speech;

import dev.adder.Transcript;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The formats of subtitles. In neither can a cue's text end the cue, or be taken for markup. */
public enum Subtitles {
  SRT,
  VTT;

  public String header() {
    return this == VTT ? "WEBVTT\n\n" : "";
  }

  /** Takes the cue's number, from 1. */
  public String cue(int number, Transcript.Segment segment) {
    String line = segment.text().replaceAll("[\\s\\p{Cc}]+", " ").strip();
    // SubRip has no escapes, so characters that look alike stand in.
    String text =
        this == VTT
            ? line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
            : line.replace('<', '‹').replace('>', '›').replace("{\\", "{ \\");
    return (this == SRT ? number + "\n" : "")
        + time(segment.start())
        + " --> "
        + time(segment.end())
        + "\n"
        + text
        + "\n\n";
  }

  String of(List<Transcript.Segment> segments) {
    return IntStream.range(0, segments.size())
        .mapToObj(i -> cue(i + 1, segments.get(i)))
        .collect(Collectors.joining("", header(), ""));
  }

  private String time(Duration at) {
    return String.format(
        Locale.ROOT,
        "%02d:%02d:%02d%s%03d",
        at.toHours(),
        at.toMinutesPart(),
        at.toSecondsPart(),
        this == SRT ? "," : ".",
        at.toMillisPart());
  }
}
