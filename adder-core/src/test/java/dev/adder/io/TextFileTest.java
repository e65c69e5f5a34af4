package dev.adder.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Status;
import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TextFileTest {
  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE"})
  void aByteOrderMarkAndAnyLineEndingGiveTheSameText(String encoding) throws IOException {
    Path file =
        Files.writeString(
            folder.resolve("my notes.TXT"), "\uFEFFcafé\r\n🙂\rend\n", Charset.forName(encoding));
    assertThat(TextFile.read(file)).isEqualTo("café\n🙂\nend\n");
  }

  @Test
  void anotherEncodingIsRefusedRatherThanMisread() throws IOException {
    Path file = Files.writeString(folder.resolve("old.txt"), "café", ISO_8859_1);
    Fixtures.assertFails(Status.INVALID_ARGUMENT, "Save it as UTF-8", () -> TextFile.read(file));
  }
}
