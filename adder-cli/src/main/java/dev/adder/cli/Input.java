package dev.adder.cli;

import dev.adder.Status;
import dev.adder.io.FileErrors;
import dev.adder.io.Json;
import dev.adder.io.TextFile;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** Text and JSON that the user hands to a command. */
final class Input {
  private Input() {}

  static String standardInput() {
    try {
      return TextFile.read(System.in, "The standard input");
    } catch (IOException e) {
      throw FileErrors.reading(Path.of("The standard input"), e);
    }
  }

  static @Nullable Object json(Path file) {
    return Json.parse(TextFile.read(file), file.toString(), Status.INVALID_ARGUMENT);
  }
}
