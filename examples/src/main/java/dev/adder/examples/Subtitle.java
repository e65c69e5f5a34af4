package dev.adder.examples;

import dev.adder.Adder;
import dev.adder.Model;
import dev.adder.Transcript;
import java.nio.file.Path;

/** Prints subtitles for a recording. */
final class Subtitle {
  private Subtitle() {}

  static void main(String[] arguments) {
    try (Model whisper = Adder.load("openai/whisper-tiny")) {
      Transcript talk = whisper.transcribe(Path.of(arguments[0]));
      System.out.print(talk.srt());
    }
  }
}
