package dev.adder.speech;

import static dev.adder.speech.Hearings.EXPECTED;
import static dev.adder.speech.Hearings.TOKENS;
import static dev.adder.speech.Hearings.chirpsIn;
import static dev.adder.speech.Hearings.logitsError;
import static dev.adder.speech.Hearings.open;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Adder;
import dev.adder.Model;
import dev.adder.Status;
import dev.adder.Transcript;
import dev.adder.TranscriptionOptions;
import dev.adder.backend.Device;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.tensor.Narrowing;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Sounds;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Gatherers;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The seeded Whisper, against what speech_fixtures.py recorded of transformers. */
@Timeout(120)
class WhisperTest {

  private static final String MODEL = Sounds.FOLDER.resolve("whisper").toString();
  private static final TranscriptionOptions WORDS = TranscriptionOptions.defaults().withWords(true);

  static Stream<String> devices() {
    return new CpuBackend().devices().stream().filter(Device::usable).map(Device::name);
  }

  @ParameterizedTest
  @MethodSource("devices")
  void logitsAndGreedyTokensAreThoseOfTransformers(String device) throws IOException {
    try (Recogniser model = open("whisper", Fixtures.quiet().withDevice(device).withThreads(3))) {
      assertThat(logitsError(model)).isLessThan(1e-4);
      try (Batcher.Hearing hearing = chirpsIn(model)) {
        assertThat(hearing.read(new LanguageDetection(model.names)).language())
            .isEqualTo(EXPECTED.integer("language", 0, 999));
        assertThat(model.names.language("German"))
            .isEqualTo(model.names.language("DE-at"))
            .isEqualTo(TOKENS.get(1));
        assertThat(hearing.read(new Decoding(TOKENS.subList(0, 3), model.names, 96, 0, 0)).tokens)
            .isEqualTo(TOKENS);
      }
    }
  }

  @Test
  void whisperCppsFileGivesTheSameLogitsAndText() throws IOException {
    try (Recogniser model = open("whisper.bin", Fixtures.quiet())) {
      // Its keys and values are kept in F16.
      assertThat(logitsError(model)).isLessThan(5e-3);
      assertThat(
              model.names.text(IntStream.of(model.names.encode(" Grüße <|en|>")).boxed().toList()))
          .isEqualTo(" Grüße <|en|>");
    }
  }

  @Test
  void onlyWeightsThatLoseNothingAreNarrowed() {
    assertThat(
            Narrowing.ifExact(Tensor.ofFloats("a", 2, new float[] {1, 0.5f, 0x1p-24f, -3}))
                .format())
        .isEqualTo(WeightFormat.F16);
    for (float other : new float[] {0.1f, 0x1p-25f, 70_000})
      assertThat(
              Narrowing.ifExact(Tensor.ofFloats("a", 2, new float[] {1, 0.5f, 2, other})).format())
          .isEqualTo(WeightFormat.F32);
  }

  @Test
  void aFileThatIsCutAnywhereIsRefused(@TempDir Path folder) throws IOException {
    byte[] whole = Files.readAllBytes(Sounds.FOLDER.resolve("whisper.bin"));
    for (int length : new int[] {9, 50, 1000, 103_500, 200_001, whole.length - 1}) {
      String file =
          Files.write(folder.resolve(length + ".bin"), Arrays.copyOf(whole, length)).toString();
      Fixtures.assertFails(
          Status.CORRUPT_MODEL, "cut short", () -> Adder.load(file, Fixtures.quiet()));
    }
  }

  @Test
  void recordingsGetTheSameTranscriptsAloneAndTogether() {
    float[] chirps = Sounds.chirps();
    List<float[]> recordings =
        IntStream.range(0, 5)
            .mapToObj(
                i -> {
                  float[] samples = new float[30_000 + 25_000 * i];
                  for (int at = 0; at < samples.length; at++)
                    samples[at] = chirps[(at + 999 * i) % chirps.length];
                  return samples;
                })
            .toList();
    try (Model model = Adder.load(MODEL, Fixtures.quiet().withParallel(3))) {
      List<Transcript> alone =
          recordings.stream().map(each -> model.transcribe(each, WORDS)).toList();
      assertThat(
              recordings.stream()
                  .gather(Gatherers.mapConcurrent(5, each -> model.transcribe(each, WORDS)))
                  .toList())
          .isEqualTo(alone);
      Transcript longest = alone.getLast();
      assertThat(longest.duration()).isEqualTo(Duration.ofMillis(8125));
      assertThat(
              longest.segments().stream()
                  .flatMap(each -> Stream.of(each.start(), each.end()))
                  .toList())
          .isNotEmpty()
          .isSorted()
          .allMatch(time -> time.compareTo(longest.duration()) <= 0);
      // Seeded weights are never sure, so every temperature is tried. The hottest is not the best.
      assertThat(longest.segments())
          .allMatch(each -> each.temperature() < 1 && !each.words().isEmpty())
          .anyMatch(each -> each.temperature() > 0);
    }
  }

  @Test
  void silenceHissAndHumGiveNoText() {
    var random = new SplittableRandom(1);
    float[] hiss = new float[200_000];
    float[] hum = new float[hiss.length];
    for (int i = 0; i < hiss.length; i++) {
      hiss[i] = random.nextFloat(-0.02f, 0.02f);
      hum[i] = (float) Math.sin(i / 50.0) / 4;
    }
    try (Model model = Adder.load(MODEL, Fixtures.quiet())) {
      for (float[] samples : List.of(new float[0], new float[7], new float[100_000], hiss, hum))
        assertThat(model.transcribe(samples, WORDS).segments()).isEmpty();
    }
  }

  @Test
  void anInterruptEndsOneRecordingAndClosingEndsAll() {
    float[] chirps = Sounds.chirps();
    float[] endless = new float[chirps.length * 300];
    for (int i = 0; i < endless.length; i++) endless[i] = chirps[i % chirps.length];
    CompletableFuture<Void> ended;
    try (Model model = Adder.load(MODEL, Fixtures.quiet().withParallel(1))) {
      Transcript usual = model.transcribe(chirps, WORDS);
      Thread own = Thread.currentThread();
      CompletableFuture.delayedExecutor(100, TimeUnit.MILLISECONDS).execute(own::interrupt);
      Fixtures.assertFails(Status.CANCELLED, "given up", () -> model.transcribe(endless, WORDS));
      assertThat(Thread.interrupted()).isTrue();
      ended =
          CompletableFuture.runAsync(
              () ->
                  Fixtures.assertFails(
                      Status.CANCELLED, "closed", () -> model.transcribe(endless, WORDS)),
              Thread::startVirtualThread);
      assertThat(model.transcribe(chirps, WORDS)).isEqualTo(usual);
    }
    ended.join();
  }

  @Test
  void whatCannotBeDoneIsNamed() {
    try (Model model = Adder.load(MODEL, Fixtures.quiet())) {
      Fixtures.assertFails(Status.UNSUPPORTED, "adder transcribe", model::chat);
      Fixtures.assertFails(
          Status.INVALID_ARGUMENT,
          "af am ar",
          () -> model.transcribe(new float[0], WORDS.withLanguage("Klingon")));
      Fixtures.assertFails(
          Status.INVALID_ARGUMENT,
          "from -1 to 1",
          () -> model.transcribe(new float[] {32_767}, WORDS));
    }
    Fixtures.assertFails(
        Status.UNSUPPORTED,
        "as it is stored",
        () -> Adder.load(MODEL, Fixtures.quiet().withQualityLossy(true)));
    Fixtures.assertFails(
        Status.OUT_OF_MEMORY,
        "--max-memory",
        () -> Adder.load(MODEL, Fixtures.quiet().withMaxMemoryMb(1)));
  }

  @Test
  void subtitlesKeepTextAsText() {
    var segment =
        new Spoken.Part(
            Duration.ofMillis(1500),
            Duration.ofSeconds(3723),
            " a\n\n<i>b --> c & d",
            List.of(),
            List.of(),
            0,
            0,
            1,
            0);
    var transcript = new Spoken("en", segment.end(), List.of(segment));
    assertThat(transcript.vtt())
        .isEqualTo("WEBVTT\n\n00:00:01.500 --> 01:02:03.000\na &lt;i&gt;b --&gt; c &amp; d\n\n");
    assertThat(transcript.srt())
        .isEqualTo("1\n00:00:01,500 --> 01:02:03,000\na ‹i›b --› c & d\n\n");
  }
}
