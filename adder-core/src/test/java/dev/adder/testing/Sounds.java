package dev.adder.testing;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The seeded Whisper of speech_fixtures.py, and sounds to give it or a real one. */
public final class Sounds {
  public static final Path FOLDER = Fixtures.MODELS.resolveSibling("speech");
  public static final String SENTENCE =
      "The weather is warm today, and the children are playing in the garden.";

  private Sounds() {}

  public static float[] chirps() {
    float[] samples = new float[48_000];
    for (int i = 0; i < samples.length; i++) {
      double t = i / 16_000.0;
      samples[i] =
          (float)
              (0.3 * Math.pow(Math.sin(5 * t), 2) * Math.sin(700 * t + 6000 * t * t)
                  + 0.05 * Math.sin(9000 * t));
    }
    return samples;
  }

  /**
   * Has ffmpeg's synthesiser speak, and then applies some more of its filters, each after a comma.
   */
  public static Path spoken(Path file, String text, String filters, String... options) {
    return made(file, "flite=voice=slt:text='" + text + "'" + filters, options);
  }

  /** Writes what a graph of ffmpeg's filters gives, or skips the test. */
  public static Path made(Path file, String graph, String... options) {
    var command =
        new ArrayList<>(
            List.of("ffmpeg", "-nostdin", "-v", "error", "-y", "-filter_complex", graph));
    command.addAll(List.of(options));
    command.add("file:" + file);
    int status;
    try {
      status =
          new ProcessBuilder(command)
              .redirectError(ProcessBuilder.Redirect.INHERIT)
              .start()
              .onExit()
              .join()
              .exitValue();
    } catch (IOException absent) {
      status = -1;
    }
    assumeTrue(status == 0, "skipped: no ffmpeg with flite and the usual encoders is installed");
    return file;
  }
}
