package dev.adder.chat;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.adder.AdderException;
import dev.adder.Chat;
import dev.adder.Sampling;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.engine.Sequence;
import dev.adder.io.Metadata;
import dev.adder.io.Mmproj;
import dev.adder.job.Sharing;
import dev.adder.model.Tower;
import dev.adder.picture.Filter;
import dev.adder.picture.Picture;
import dev.adder.picture.Raster;
import dev.adder.picture.Size;
import dev.adder.picture.Tiling;
import dev.adder.picture.View;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Sights;
import dev.adder.text.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeSet;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class PicturesTest {
  private static final Settings REFERENCE = Fixtures.quiet().withDevice("reference");
  private static final Settings CPU = Fixtures.quiet().withDevice("cpu");

  static Stream<String> models() {
    return Sights.MODELS.stream().flatMap(name -> Stream.of(name, name + ".gguf"));
  }

  @ParameterizedTest
  @MethodSource("models")
  void promptsAndAnswersAreThoseOfTransformers(String name) {
    try (TextModel model = Sights.open(name, REFERENCE)) {
      assertThat(Sights.prompt(model, Sights.chat(name)).tokens())
          .containsExactly(
              Sights.expected(name).list("prompt", Long.class).stream()
                  .mapToInt(Long::intValue)
                  .toArray());
      Sights.assertAsTransformers(Sights.start(model, Sights.chat(name), Sharing.OPEN), name, 3e-4);
    }
  }

  private static List<Message> about(Picture picture) {
    return List.of(Message.of("user", "What is this?").after(List.of(picture)));
  }

  private static Picture inverted(int width, int height) {
    Raster raster = Sights.raster(width, height);
    for (int i = 0; i < raster.bytes().length; i++) raster.bytes()[i] ^= -1;
    return Sights.of(raster);
  }

  @ParameterizedTest
  @ValueSource(strings = {"smolvlm", "qwen35", "gemma4"})
  void aPictureIsEncodedOnceAndAnotherNeverGetsItsPages(String name) {
    try (TextModel model = Sights.open(name, CPU);
        TextModel fresh = Sights.open(name, CPU)) {
      Answer first = Sights.answer(model, about(Sights.picture(90, 60)));
      long views = model.engine().encodedViews();
      Answer again = Sights.answer(model, about(Sights.picture(90, 60)));
      assertThat(again.tokens()).isEqualTo(first.tokens());
      assertThat(again.cachedTokens()).isGreaterThanOrEqualTo(Batch.PAGE);
      assertThat(model.engine().encodedViews()).isEqualTo(views);
      Answer other = Sights.answer(model, about(inverted(90, 60)));
      assertThat(other.cachedTokens()).isZero();
      assertThat(other.tokens())
          .isEqualTo(Sights.answer(fresh, about(inverted(90, 60))).tokens())
          .isNotEqualTo(first.tokens());
      Sights.start(model, about(Sights.picture(90, 60)), new Sharing("another key", false))
          .pieces()
          .forEach(_ -> {});
      assertThat(model.engine().encodedViews()).isEqualTo(3 * views);
    }
  }

  @Test
  void aKeptSequenceForgetsAPictureThatWasReplaced() {
    try (TextModel model = Sights.open("gemma3", CPU);
        TextModel fresh = Sights.open("gemma3", CPU)) {
      var kept = new Sequence();
      var options =
          new Options(
              Sampling.defaults().withTemperature(0).withMaxTokens(6),
              Map.of(),
              20,
              true,
              Sharing.OPEN);
      model
          .answer(Sights.prompt(model, about(Sights.picture(90, 60))), options, kept)
          .pieces()
          .forEach(_ -> {});
      Answer second = model.answer(Sights.prompt(model, about(inverted(90, 60))), options, kept);
      second.pieces().forEach(_ -> {});
      assertThat(second.tokens()).isEqualTo(Sights.answer(fresh, about(inverted(90, 60))).tokens());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"qwen3vl", "gemma4", "gemma3"})
  void answersBesideEachOtherAndUnderADraftAreAsAlone(String name) {
    try (TextModel model = Sights.open(name, CPU.withDraft("ngram"))) {
      var running = new ArrayList<Answer>();
      // Beside an answer that is decoding, prompts come in short chunks, which end within pictures.
      Answer talking =
          model.continuation(Text.foreign("a"), Sampling.defaults().withMaxTokens(500), null);
      for (int i = 0; i < 6; i++)
        running.add(Sights.start(model, Sights.chat(name), new Sharing("owner " + i, false)));
      talking.pieces().forEach(_ -> {});
      running.forEach(answer -> Sights.assertAsTransformers(answer, name, 0.03));
    }
  }

  @Test
  void theTowerCountsTowardsALimitOnMemory() {
    var outcomes = new TreeSet<String>();
    for (int megabytes = 2; megabytes <= 12; megabytes++) {
      try (TextModel model =
          Sights.open("qwen3vl", CPU.withMaxMemoryMb(megabytes).withContext(512))) {
        Sights.answer(model, List.of(Message.of("user", "Hello")));
        int pages = model.occupancy().pages();
        try {
          Sights.assertAsTransformers(
              Sights.start(model, Sights.chat("qwen3vl"), Sharing.OPEN), "qwen3vl", 0.03);
          outcomes.add(model.occupancy().pages() < pages ? "fewer pages" : "all pages");
        } catch (AdderException refusal) {
          assertThat(refusal).hasMessageContaining("--max-memory");
          outcomes.add("refused");
        }
        assertThat(Sights.answer(model, List.of(Message.of("user", "Again"))).tokens()).hasSize(6);
      }
    }
    assertThat(outcomes).contains("refused", "fewer pages");
  }

  @Test
  void picturesPassFromDeviceToDevice() {
    try (TextModel model = Sights.open("qwen3vl", CPU.withDevice("cpu,reference,cpu"))) {
      Sights.assertAsTransformers(
          Sights.start(model, Sights.chat("qwen3vl"), Sharing.OPEN), "qwen3vl", 0.03);
    }
  }

  @Test
  void textAloneDoesNotLoadTheTower() {
    try (TextModel model = Sights.open("smolvlm", CPU)) {
      Sights.answer(model, List.of(Message.of("user", "Is <image> a picture?")));
      long held = model.heldBytes();
      assertThat(held)
          .isLessThan(
              model.engine().program().weightBytes()
                  + 2 * Batch.PAGE * model.engine().program().cacheBytesPerPosition());
      Sights.answer(model, about(Sights.picture(8, 8)));
      assertThat(model.heldBytes())
          .isGreaterThan(held + model.engine().sight().tower().encoder().weightBytes());
    }
  }

  @Test
  void aPictureThatFailsTakesNoOtherAnswerWithIt() {
    Picture damaged =
        Picture.of(
            new byte[1],
            20,
            20,
            () -> {
              throw Status.INVALID_ARGUMENT.error("It is damaged.");
            });
    try (TextModel model = Sights.open("smolvlm", CPU);
        Chat chat = model.chat()) {
      assertThatThrownBy(() -> Sights.start(model, about(damaged), Sharing.OPEN))
          .hasMessage("It is damaged.");
      var checked = new AtomicBoolean();
      Supplier<Raster> failingLater = () -> checked.getAndSet(true) ? damaged.pixels().get() : null;
      Answer bad =
          Sights.start(
              model, about(new Picture(new byte[1], "00", 20, 20, failingLater)), Sharing.OPEN);
      Answer good = Sights.start(model, Sights.chat("smolvlm"), Sharing.OPEN);
      assertThatThrownBy(() -> bad.pieces().toList()).hasMessage("It is damaged.");
      Sights.assertAsTransformers(good, "smolvlm", 0.03);
      Sampling brief = Sampling.defaults().withMaxTokens(2);
      assertThatThrownBy(() -> chat.ask("What?", brief, damaged)).hasMessage("It is damaged.");
      assertThatCode(() -> chat.ask("Hello", brief)).doesNotThrowAnyException();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"smolvlm", "qwen3vl", "gemma3", "gemma4", "lfm2vl"})
  void anyShapeGivesViewsWithinTheirScalingAndTheTokensAskedFor(String name) {
    var random = new SplittableRandom(1);
    try (TextModel model =
        TextModel.open(Sights.FOLDER.resolve(name).toString(), CPU.withImageTokens(64))) {
      Tower tower = model.engine().sight().tower();
      for (int i = 0; i < 2000; i++) {
        var size =
            new Size(
                (int) Math.exp(random.nextDouble(9.6)), (int) Math.exp(random.nextDouble(9.6)));
        List<View> views = tower.tiling().of(size).parts().stream().map(Tiling.Part::view).toList();
        for (View view : views) {
          assertThat(tower.patches().tokens(view).area()).as("%s", size).isPositive();
          assertThat(view.left() + view.size().width())
              .isLessThanOrEqualTo(view.scalings().getLast().width());
          assertThat(view.top() + view.size().height())
              .isLessThanOrEqualTo(view.scalings().getLast().height());
        }
        // Processors round each side up, where a picture is too small.
        assertThat(views.stream().mapToInt(view -> tower.patches().tokens(view).area()).sum())
            .as("%s", size)
            .isLessThanOrEqualTo(2 * 64);
      }
    }
  }

  @Test
  void whatCannotBeSeenIsRefusedWithItsRemedy(@TempDir Path folder) throws IOException {
    Picture small = Sights.picture(8, 8);
    try (TextModel model = Sights.open("gemma3", CPU)) {
      assertThatThrownBy(
              () ->
                  Sights.prompt(
                      model,
                      List.of(Message.of("user", "").after(Collections.nCopies(101, small)))))
          .hasMessageContaining("101 pictures, and the limit is 100");
      assertThatThrownBy(
              () ->
                  Sights.prompt(
                      model, List.of(Message.of("user", "").after(Collections.nCopies(70, small)))))
          .hasMessageContaining("The pictures take 1,120 tokens");
      assertThatThrownBy(
              () ->
                  Sights.prompt(model, List.of(Message.of("assistant", "").after(List.of(small)))))
          .hasMessageContaining("assistant's messages cannot");
    }
    Path alone = Files.copy(Sights.FOLDER.resolve("gemma3.gguf"), folder.resolve("gemma3.gguf"));
    Settings withText = CPU.withTokenizer(Sights.FOLDER.resolve("gemma3").toString());
    Files.copy(Sights.FOLDER.resolve("mmproj-qwen3vl.gguf"), folder.resolve("mmproj-F16.gguf"));
    Files.copy(
        Sights.FOLDER.resolve("mmproj-gemma3.gguf"), folder.resolve("mmproj-another-tune.gguf"));
    try (TextModel model = TextModel.open(folder.toString(), withText)) {
      assertThatThrownBy(() -> Sights.prompt(model, about(small)))
          .hasMessageContaining("cannot see pictures");
    }
    assertThatThrownBy(
            () ->
                TextModel.open(
                    alone.toString(),
                    withText.withMmproj(folder.resolve("mmproj-F16.gguf").toString())))
        .hasMessageContaining("is not a vision tower of this model");
    Files.write(
        folder.resolve("mmproj-BF16.gguf"),
        Arrays.copyOf(Files.readAllBytes(Sights.FOLDER.resolve("mmproj-gemma3.gguf")), 5000));
    try (TextModel model = TextModel.open(alone.toString(), withText)) {
      assertThat(Sights.answer(model, List.of(Message.of("user", "Hello"))).tokens()).hasSize(6);
      assertThatThrownBy(() -> Sights.prompt(model, about(small)))
          .hasMessageContaining("mmproj-BF16.gguf");
    }
  }

  @ParameterizedTest
  @CsvSource({
    "SmolVLM-256M-Instruct-Q8_0.gguf, mmproj-SmolVLM-256M-Instruct-Q8_0.gguf"
        + " mmproj-SmolVLM-256M-Instruct-f16.gguf, mmproj-SmolVLM-256M-Instruct-f16.gguf",
    "gemma-3-4b-it-UD-Q4_K_XL.gguf, mmproj-F32.gguf mmproj-F16.gguf mmproj-BF16.gguf,"
        + " mmproj-BF16.gguf",
    "google_gemma-3-4b-it-IQ4_XS.gguf, mmproj-model-f16.gguf mmproj-google_gemma-3-4b-it-f32.gguf,"
        + " mmproj-google_gemma-3-4b-it-f32.gguf",
    "Qwen3.5-9B.Q4_K_M.gguf, Qwen3.5-4B.mmproj-f16.gguf Qwen3.5-9B.mmproj-Q8_0.GGUF,"
        + " Qwen3.5-9B.mmproj-Q8_0.GGUF",
    "Q8_0/Qwen3VL-235B-Q8_0-00001-of-00005.gguf, mmproj-Qwen3VL-235B-F16.gguf,"
        + " mmproj-Qwen3VL-235B-F16.gguf"
  })
  void theMmprojIsChosenAsPublishersNameIt(String model, String files, String chosen) {
    assertThat(Mmproj.of(model, List.of(files.split(" ")))).first().isEqualTo(chosen);
  }

  @Test
  void scalingGivesTheBytesOfTorchvision() {
    for (Metadata each : Metadata.read(Sights.FOLDER.resolve("resized.json")).objects("cases")) {
      int[] sizes = each.list("sizes", Long.class).stream().mapToInt(Long::intValue).toArray();
      Raster scaled =
          Sights.raster(sizes[0], sizes[1])
              .scaled(
                  new Size(sizes[2], sizes[3]),
                  Filter.valueOf(each.text("filter").toUpperCase(Locale.ROOT)));
      assertThat(Sights.of(scaled).digest()).as(each.toJson()).isEqualTo(each.text("sha256"));
    }
  }
}
