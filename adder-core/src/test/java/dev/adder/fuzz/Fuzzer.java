package dev.adder.fuzz;

import dev.adder.AdderException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;

/** What Jazzer calls. Its arguments are a {@link Target} and a folder to work in. */
public final class Fuzzer {
  private static Target target;
  private static Scratch scratch;

  private Fuzzer() {}

  public static void fuzzerInitialize(String[] arguments) throws IOException {
    target = Target.valueOf(arguments[0].toUpperCase(Locale.ROOT));
    scratch = new Scratch(Path.of(arguments[1]));
    List<byte[]> seeds = Seeds.of(target, scratch);
    for (int i = 0; i < seeds.size(); i++) Files.write(scratch.path("corpus/" + i), seeds.get(i));
  }

  public static void fuzzerTestOneInput(byte[] input) throws IOException {
    isAccepted(target, input, scratch);
  }

  /** Lets any failure through, but for a refusal in Adder's own words. */
  static boolean isAccepted(Target target, byte[] input, Scratch scratch) throws IOException {
    try {
      target.feed(input, scratch);
      return true;
    } catch (AdderException refusal) {
      return false;
    }
  }
}
