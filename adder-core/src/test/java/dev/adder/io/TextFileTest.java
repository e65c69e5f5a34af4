package dev.adder.io;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Status;
import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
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

  @ParameterizedTest
  @CsvSource({
    "Latin-1, 636166e9",
    "UTF-16 with no mark, 68006900",
    "half a surrogate pair, fffe3dd86800",
    "half a unit of UTF-16, fffe680069",
    "UTF-32, fffe000068000000"
  })
  void anotherEncodingIsRefusedRatherThanMisread(String name, String hex) throws IOException {
    Path file = Files.write(folder.resolve(name), HexFormat.of().parseHex(hex));
    Fixtures.assertFails(Status.INVALID_ARGUMENT, "Save it as UTF-8", () -> TextFile.read(file));
  }
}
