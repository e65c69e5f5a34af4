package dev.adder.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Keeps the files that are made from Java's definitions current. */
public final class Generated {
  private Generated() {}

  /**
   * Fails if a file of the project differs from some lines; with -Dadder.generate=true, it writes
   * them there.
   */
  public static void assertCurrent(String name, Class<?> maker, String... lines)
      throws IOException {
    Path file = Fixtures.ROOT.resolve(name);
    String text =
        "// Made from Java's definitions by "
            + maker.getSimpleName()
            + ", with -Dadder.generate=true.\n// clang-format off\n"
            + Stream.of(lines).map(String::strip).collect(Collectors.joining("\n", "", "\n"));
    if (Boolean.getBoolean("adder.generate")) Files.writeString(file, text);
    assertThat(file).as("run the tests with -Dadder.generate=true").hasContent(text);
  }
}
