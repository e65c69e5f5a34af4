package dev.adder.image;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.adder.Adder;
import dev.adder.AdderException;
import dev.adder.Image;
import dev.adder.Model;
import dev.adder.Request;
import dev.adder.Sampling;
import dev.adder.picture.Picture;
import dev.adder.testing.Fixtures;
import dev.adder.testing.RealModels;
import dev.adder.testing.Sights;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ImageTest {
  private static final Path FOLDER = Fixtures.ROOT.resolve("adder-image/src/test/resources/images");

  static Stream<String> files() {
    return Stream.of(FOLDER.toFile().list()).filter(name -> !name.endsWith(".rgb")).sorted();
  }

  @ParameterizedTest
  @MethodSource("files")
  void pixelsAreThoseOfPillow(String name) throws IOException {
    byte[] expected = Files.readAllBytes(FOLDER.resolve(name + ".rgb"));
    byte[] own = Picture.of(Image.of(FOLDER.resolve(name))).pixels().get().bytes();
    assertThat(own).hasSameSizeAs(expected);
    // Decoders of lossy WebP spread its halved colours in different ways.
    assertThat(
            IntStream.range(0, own.length)
                .map(i -> Math.abs((own[i] & 0xff) - (expected[i] & 0xff)))
                .max()
                .orElseThrow())
        .isLessThanOrEqualTo(name.equals("lossy.webp") ? 8 : 1);
  }

  @ParameterizedTest
  @MethodSource("files")
  void aDamagedFileGivesPixelsOrAddersOwnError(String name) throws IOException {
    byte[] whole = Files.readAllBytes(FOLDER.resolve(name));
    var random = new SplittableRandom(1);
    for (int i = 0; i < 60; i++) {
      byte[] bytes = Arrays.copyOf(whole, i % 3 == 0 ? random.nextInt(whole.length) : whole.length);
      if (i % 3 > 0) bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      try {
        Picture picture = Picture.of(Image.of(bytes));
        if (picture.width() * picture.height() < 1 << 20)
          assertThat(picture.pixels().get().bytes())
              .hasSize(3 * picture.width() * picture.height());
      } catch (AdderException refusal) {
        assertThat(refusal).hasMessageStartingWith("The picture");
      }
    }
  }

  @Test
  void tooManyPixelsAreRefusedByTheHeaderAlone() throws IOException {
    byte[] file = Files.readAllBytes(FOLDER.resolve("alpha.png"));
    ByteBuffer.wrap(file).putInt(16, 20_000).putInt(20, 20_000);
    assertThatThrownBy(() -> Image.of(file))
        .hasMessageContaining("20,000 by 20,000 pixels, and the limit is 256,000,000");
    assertThatThrownBy(() -> Image.of(FOLDER.resolve("absent.png")))
        .isInstanceOf(AdderException.class)
        .hasMessageContaining("absent.png");
  }

  // The expected values are transformers', in FP32.
  @Test
  @RealModels.Needed
  void smolVlmAnswersAsInTransformers() {
    try (Model model =
        Adder.load(
            RealModels.path("HuggingFaceTB/SmolVLM-256M-Instruct").toString(), Fixtures.quiet())) {
      Request request =
          Request.of("Is this a photo of a cat?", Image.of(Sights.bitmap(400, 100)))
              .withSampling(Sampling.defaults().withTemperature(0).withMaxTokens(16));
      assertThat(model.countTokens(request)).isEqualTo(348);
      assertThat(model.answer(request).text().strip())
          .isEqualTo("No, there is no cat present in the image.");
    }
  }
}
