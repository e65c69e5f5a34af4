package dev.adder.cli;

import dev.adder.Status;
import dev.adder.io.FileErrors;
import dev.adder.io.Json;
import dev.adder.io.TextFile;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Text and JSON that the user hands to a command. */
final class Input {
  private static final Duration SILENCE = Duration.ofSeconds(2);

  private Input() {}

  /** Reads a file, or the standard input for "-". */
  static String text(Path file) {
    return isStandard(file) ? standardInput() : TextFile.read(file);
  }

  static boolean isStandard(Path file) {
    return List.of("-", "/dev/stdin").contains(file.toString());
  }

  /**
   * Reads to the end. A pipe that a parent has merely left open would look like a hang, so waiting
   * is announced.
   */
  static String standardInput() {
    Thread reminder =
        Thread.ofPlatform()
            .daemon()
            .start(
                () -> {
                  try {
                    Thread.sleep(SILENCE);
                    Console.note(
                        "Waiting for the standard input to end. If it has nothing to add, run the"
                            + " command with </dev/null.");
                  } catch (InterruptedException ended) {
                    Thread.currentThread().interrupt();
                  }
                });
    if (Console.inputIsTerminal()) reminder.interrupt();
    try {
      return TextFile.read(System.in, "The standard input");
    } catch (IOException e) {
      throw FileErrors.reading(Path.of("The standard input"), e);
    } finally {
      reminder.interrupt();
    }
  }

  static @Nullable Object json(Path file) {
    return Json.parse(TextFile.read(file), file.toString(), Status.INVALID_ARGUMENT);
  }
}
