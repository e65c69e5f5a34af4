package dev.adder.speech;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Status;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Sounds;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SoundFileTest {
  private static final String TONE = "sine=440:d=6";

  @TempDir Path folder;

  private static float[] read(Path file) {
    float[] samples = new float[200_000];
    try (var sound =
        new SoundFile(
            file,
            "it",
            notice -> {
              throw new AssertionError(notice);
            })) {
      return Arrays.copyOf(samples, sound.read(samples, 0, samples.length));
    }
  }

  @ParameterizedTest
  @CsvSource({
    "a b.WAV, 8000, 1",
    "-i.wav, 96000, 6",
    "c:%d.mp3, 44100, 2",
    "d.flac, 22050, 2",
    "e.ogg, 48000, 2",
    "f.m4a, 44100, 1",
    "g.webm, 48000, 1"
  })
  void everyKindOfFileGivesTheSameTone(String name, String rate, String channels) {
    float[] samples = read(Sounds.made(folder.resolve(name), TONE, "-ar", rate, "-ac", channels));
    // A codec's frames pad the end.
    assertThat(samples.length).isCloseTo(96_000, within(500));
    assertThat(
            IntStream.range(16_000, 32_000)
                .filter(i -> samples[i] < 0 && samples[i + 1] >= 0)
                .count())
        .isCloseTo(440, within(1L));
  }

  @Test
  void aPlaylistOpensNothingElse() throws IOException {
    Sounds.made(folder.resolve("other.wav"), TONE);
    for (String list :
        new String[] {
          "ffconcat version 1.0\nfile other.wav\n",
          "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nother.wav\n#EXT-X-ENDLIST\n"
        }) {
      Path file = Files.writeString(folder.resolve("list"), list);
      Fixtures.assertFails(Status.INVALID_ARGUMENT, "no sound that can be read", () -> read(file));
    }
  }

  @ParameterizedTest
  @CsvSource({"a.flac", "a.m4a", "a.webm"})
  void halfAFileIsRefusedWhereItsFormatTells(String name) throws IOException {
    Path file = Sounds.made(folder.resolve(name), TONE);
    byte[] whole = Files.readAllBytes(file);
    Files.write(file, Arrays.copyOf(whole, whole.length / 2));
    Fixtures.assertFails(Status.INVALID_ARGUMENT, "", () -> read(file));
    Files.write(file, new byte[0]);
    Fixtures.assertFails(Status.INVALID_ARGUMENT, "is empty", () -> read(file));
  }
}
