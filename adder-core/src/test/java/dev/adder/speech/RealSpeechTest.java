package dev.adder.speech;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Model;
import dev.adder.Transcript;
import dev.adder.TranscriptionOptions;
import dev.adder.testing.RealModels;
import dev.adder.testing.Sounds;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@RealModels.Needed
@Tag("slow")
class RealSpeechTest {
  private final Model model = RealModels.shared(RealModels.WHISPER);

  @TempDir Path folder;

  @Test
  void aSentenceIsHeardWithTheTimesOfItsWords() throws IOException {
    byte[] file = Files.readAllBytes(Sounds.spoken(folder.resolve("a.m4a"), Sounds.SENTENCE, ""));
    Transcript transcript = model.transcribe(file, TranscriptionOptions.defaults().withWords(true));
    assertThat(transcript.text()).isEqualTo(Sounds.SENTENCE);
    assertThat(transcript.language()).isEqualTo("en");
    List<Transcript.Word> words =
        transcript.segments().stream().flatMap(each -> each.words().stream()).toList();
    assertThat(words.stream().map(Transcript.Word::text).collect(Collectors.joining(" ")))
        .isEqualTo(Sounds.SENTENCE);
    assertThat(words)
        .allSatisfy(
            word ->
                assertThat(word.end().minus(word.start()))
                    .isBetween(Duration.ofMillis(40), Duration.ofMillis(800)));
  }

  @Test
  void speechAcrossAWindowsEndIsHeardOnceAndTheSilenceAroundItNotAtAll() {
    Transcript transcript =
        model.transcribe(
            Sounds.spoken(
                folder.resolve("a.wav"), Sounds.SENTENCE, ",adelay=58000,apad=pad_dur=50"));
    assertThat(transcript.text()).isEqualTo(Sounds.SENTENCE);
    assertThat(transcript.segments().getFirst().start())
        .isBetween(Duration.ofSeconds(57), Duration.ofSeconds(59));
  }

  @Test
  void aLongPauseInHissLeavesBothSentencesWhole() {
    Path file =
        Sounds.spoken(
            folder.resolve("a.wav"),
            Sounds.SENTENCE,
            ",apad=whole_dur=28.5,aloop=1:456000[speech];anoisesrc=r=16000:a=0.003:seed=1[hiss];[speech][hiss]amix=duration=first");
    assertThat(model.transcribe(file).text()).isEqualTo(Sounds.SENTENCE + " " + Sounds.SENTENCE);
  }

  // This voice is so poor that no try is likely enough. transformers' greedy text ends so too.
  @Test
  void whereEveryTryIsDoubtfulTheLikeliestIsKept() {
    Path file =
        Sounds.made(
            folder.resolve("a.m4a"),
            "flite=voice=kal:text='The shop opens at nine in the morning'");
    assertThat(model.transcribe(file).text()).endsWith("in the morning.");
  }

  @Test
  void aPromptGuidesTheSpelling() {
    Path file =
        Sounds.spoken(folder.resolve("a.wav"), "My name is Catherine, and I live here.", "");
    assertThat(
            model
                .transcribe(
                    file,
                    TranscriptionOptions.defaults()
                        .withPrompt("A talk by Kathryn. Kathryn is here."))
                .text())
        .contains("Kathryn");
  }
}
