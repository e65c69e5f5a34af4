package dev.adder.io;

import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;

/** Tells by names alone which of the files beside a GGUF model may hold its vision tower. */
public final class Mmproj {
  private static final Pattern FILE = Pattern.compile("(?i)(.*/)?[^/]*mmproj[^/]*\\.gguf");
  private static final Pattern NO_PART_OF_A_NAME =
      Pattern.compile("(?<![a-z0-9])(mmproj|model|gguf|b?fp?(16|32)|i?q\\d\\w*)(?![a-z0-9])");
  // Halves are what the tower was trained in, or as good.
  private static final List<String> FORMATS = List.of("bf16", "f16", "fp16", "f32", "q8");

  private Mmproj() {}

  public static boolean is(String path) {
    return FILE.matcher(path).matches();
  }

  /**
   * Returns the candidates, best first. Fine-tunes of one size would take each other's towers and
   * see nonsense, so a file that names another model is left out.
   */
  public static List<String> of(String model, Collection<String> paths) {
    return paths.stream()
        .filter(path -> is(path) && !path.equals(model) && stem(model).contains(stem(path)))
        .sorted(
            Comparator.<String>comparingInt(path -> -stem(path).length())
                .thenComparingInt(Mmproj::rank)
                .thenComparing(Comparator.naturalOrder()))
        .toList();
  }

  private static int rank(String path) {
    return (int) FORMATS.stream().takeWhile(format -> !name(path).contains(format)).count();
  }

  private static String stem(String path) {
    return NO_PART_OF_A_NAME.matcher(name(path)).replaceAll("").replaceAll("[^a-z0-9]", "");
  }

  private static String name(String path) {
    return path.substring(path.lastIndexOf('/') + 1).toLowerCase(Locale.ROOT);
  }
}
