package dev.adder.langchain4j;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Adder;
import dev.adder.Model;
import dev.adder.Status;
import dev.adder.TranscriptionOptions;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Sounds;
import dev.langchain4j.data.audio.Audio;
import dev.langchain4j.model.audio.AudioTranscriptionRequest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TranscriptionTest {
  @Test
  void bytesGetTheLibrarysTextAndAUrlIsNotOpened(@TempDir Path folder) throws IOException {
    Path file = Sounds.spoken(folder.resolve("a.flac"), "Good morning", "");
    byte[] bytes = Files.readAllBytes(file);
    try (Model model = Adder.load(Sounds.FOLDER.resolve("whisper").toString(), Fixtures.quiet())) {
      var adapter = AdderTranscriptionModel.of(model);
      String expected =
          model
              .transcribe(
                  file, TranscriptionOptions.defaults().withLanguage("de").withPrompt("Hallo"))
              .text();
      for (Audio.Builder audio :
          List.of(
              Audio.builder().binaryData(bytes),
              Audio.builder().base64Data(Base64.getEncoder().encodeToString(bytes))))
        assertThat(
                adapter
                    .transcribe(
                        AudioTranscriptionRequest.builder(audio.build())
                            .language("de")
                            .prompt("Hallo")
                            .build())
                    .text())
            .isNotEmpty()
            .isEqualTo(expected);
      Fixtures.assertFails(
          Status.UNSUPPORTED,
          "opens no URL",
          () -> adapter.transcribeToText(Audio.builder().url(file.toUri()).build()));
    }
  }
}
