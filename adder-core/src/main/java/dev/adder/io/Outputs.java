package dev.adder.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.adder.Status;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.function.Predicate;

/** Decides whether a command may write where a file already is. */
public final class Outputs {
  private Outputs() {}

  /** Throws if a file is one of some inputs, under any name. */
  public static void refuseInputs(Path file, Collection<Path> inputs) {
    if (!Files.exists(file)) return;
    for (Path input : inputs) {
      try {
        if (Files.exists(input) && Files.isSameFile(file, input))
          throw Status.INVALID_ARGUMENT.error(
              "%s is one of the inputs, and would be lost. Name another file to write.", file);
      } catch (IOException e) {
        throw FileErrors.reading(input, e);
      }
    }
  }

  /** Throws if a file holds anything, unless it starts as the command's own results do. */
  public static void refuseOthers(Path file, Predicate<String> isOwnStart) {
    if (!Files.isRegularFile(file)) return;
    try (InputStream in = Files.newInputStream(file)) {
      String start = new String(in.readNBytes(256), ISO_8859_1);
      if (!start.isEmpty() && !isOwnStart.test(start))
        throw Status.INVALID_ARGUMENT.error(
            "%s exists, and would be lost. Name another file, or add --force to replace it.", file);
    } catch (IOException e) {
      throw FileErrors.reading(file, e);
    }
  }
}
