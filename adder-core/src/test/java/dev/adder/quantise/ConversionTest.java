package dev.adder.quantise;

import static dev.adder.testing.Fixtures.assertFails;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.engine.Engine;
import dev.adder.engine.HeadOracle;
import dev.adder.format.Checkpoint;
import dev.adder.io.AtomicFile;
import dev.adder.io.Metadata;
import dev.adder.model.Architecture;
import dev.adder.model.Config;
import dev.adder.model.Mtp;
import dev.adder.model.SyntheticModel;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.WeightFormat;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GgufBuilder;
import dev.adder.text.Text;
import dev.adder.text.TextFiles;
import dev.adder.text.TextProfile;
import dev.adder.text.Tokenizer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("slow")
class ConversionTest {
  private final List<String> notices = new ArrayList<>();
  private final Settings plain =
      Fixtures.quiet().withDevice("cpu").withListener(Fixtures.into(notices));
  private final Settings lossy = plain.withQualityLossy(true);
  @TempDir Path folder;

  private Path convert(Path from, String to, Settings settings, Consumer<Conversion> request) {
    try (Checkpoint source = Checkpoint.open(from)) {
      var conversion =
          new Conversion(
              source, Engine.textFiles(source, settings), Container.of(Path.of(to)), settings);
      request.accept(conversion);
      conversion.write(folder.resolve(to));
      return folder.resolve(to);
    }
  }

  private Path convert(Path from, String to) {
    return convert(from, to, plain, _ -> {});
  }

  private Path round(Path from, String to, Mix mix) {
    return convert(from, to, lossy, conversion -> conversion.use(mix, false));
  }

  private Path toy(int hidden) throws IOException {
    return GgufBuilder.chatModel(
            new SyntheticModel("nanbeige", hidden, hidden, 2, hidden / 32, 2, 32, 262, false, 2))
        .write(folder.resolve("toy.gguf"));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "llama2",
        "llama3",
        "biased",
        "smollm3",
        "qwen2",
        "qwen3",
        "granite",
        "gpt2",
        "nanbeige",
        "mixtral",
        "qwen3moe",
        "phi3",
        "phi4",
        "gemma2",
        "gemma3",
        "gemma4",
        "ministral3",
        "qwen2moe",
        "glm4",
        "glm4moe",
        "minimax",
        "olmo2",
        "olmo3",
        "cohere2",
        "starcoder2",
        "granite4",
        "nemotronh",
        "deepseek2",
        "deepseek3",
        "lfm2",
        "lfm2moe",
        "qwen35",
        "qwen35moe",
        "qwen3next",
        "gptoss-mxfp4",
        "gemma4moe",
        "../drafts/glm4moe"
      })
  void aGgufHasTheTensorsThatLlamaCppsConverterWrites(String model) throws IOException {
    Path file = convert(Fixtures.MODELS.resolve(model), "out.GGUF");
    try (Checkpoint ours = Checkpoint.open(file);
        Checkpoint theirs = Checkpoint.open(Fixtures.MODELS.resolve(model + ".gguf"))) {
      assertThat(ours.tensors().keySet())
          .containsExactlyInAnyOrderElementsOf(theirs.tensors().keySet());
      // Frequencies and rates are computed, and so may differ in their last bits.
      theirs
          .tensors()
          .forEach(
              (name, tensor) -> {
                for (int row = 0; row < tensor.rows(); row++)
                  assertThat(ours.tensors().get(name).slice(row, 1).values())
                      .as(name)
                      .containsExactly(
                          tensor.slice(row, 1).values(),
                          within(
                              name.startsWith("rope")
                                  ? 1e-4f
                                  : name.endsWith("ssm_a") ? 1e-6f : 0f));
              });
      String prefix = new Config(theirs).architecture() + ".";
      Metadata keys = theirs.metadata().under(prefix);
      for (String key : keys.keys()) {
        if (!mayDiffer(model, key))
          assertThat(ours.metadata().get(prefix + key)).as(key).isEqualTo(keys.get(key));
      }
    }
    if (model.contains("drafts")) return;
    assertThat(Fixtures.worstError(Fixtures.logits(file, plain), Fixtures.expectedLogits(model)))
        // Quantised experts take rounded inputs.
        .isLessThan(model.endsWith("mxfp4") ? 0.02 : 1e-4);
  }

  // These are unused, or say the same in another way, or count a draft head that is not written.
  private static boolean mayDiffer(String model, String key) {
    return switch (model) {
      case "cohere2" -> key.equals("rope.scaling.type");
      case "granite4", "nemotronh" ->
          key.matches("rope\\.(dimension_count|freq_base)|context_length");
      case "gemma4", "gemma4moe" -> key.matches("attention.head_count_kv|feed_forward_length");
      case "glm4moe" -> key.matches("block_count|nextn_predict_layers");
      default -> false;
    };
  }

  @ParameterizedTest
  @CsvSource({
    "qwen35, out.gguf",
    "qwen35, out.safetensors",
    "qwen35.gguf, out.gguf",
    "glm4moe, out.gguf",
    "glm4moe.gguf, out.safetensors",
    "qwen35moe, out.gguf",
    "qwen3next, out.gguf",
    "deepseek3, out.gguf",
    "deepseek3, out.safetensors"
  })
  void aDraftHeadIsKeptAndRoundedWithItsModel(String model, String name) throws IOException {
    Path source = Fixtures.DRAFTS.resolve(model);
    HeadOracle.checkAlongAnAnswer(
        Checkpoint.open(convert(source, name)),
        plain.withDraft("mtp"),
        model.replace(".gguf", ""),
        1e-3);
    try (Checkpoint rounded = Checkpoint.open(round(source, "rounded " + name, Mix.Q8_0))) {
      Program head =
          Mtp.of(rounded, Architecture.programOf(rounded, matrix -> matrix), matrix -> matrix)
              .layer();
      assertThat(head.matrices().getFirst().format()).isEqualTo(WeightFormat.Q8_0);
    }
  }

  @ParameterizedTest
  @org.junit.jupiter.params.provider.FieldSource("dev.adder.testing.Conformance#CHECKPOINTS")
  void oneSafetensorsFileGivesItsSourcesBits(String model) {
    Path source = Fixtures.MODELS.resolve(model);
    Path again = convert(convert(source, "one.safetensors"), "two.safetensors");
    assertThat(Fixtures.logits(again, plain).toArray())
        .isEqualTo(Fixtures.logits(source, plain).toArray());
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "mixtral",
        "qwen35moe",
        "gemma4moe.gguf",
        "gptoss-mxfp4",
        "deepseek3",
        "deepseek2.gguf",
        "granite4",
        "nemotronh.gguf"
      })
  void aMixtureIsRoundedButForItsRouters(String model) {
    Path source = Fixtures.MODELS.resolve(model);
    Path file = round(source, model.endsWith(".gguf") ? "out.gguf" : "out.safetensors", Mix.Q8_0);
    try (Checkpoint checkpoint = Checkpoint.open(file)) {
      Program program = Architecture.programOf(checkpoint, matrix -> matrix);
      List<Buffer> scores =
          program.stepsOf(Step.Experts.class).stream().map(Step.Experts::scores).toList();
      assertThat(program.experts())
          .allMatch(expert -> expert.up().weight().format() == WeightFormat.Q8_0);
      assertThat(program.products())
          .filteredOn(product -> scores.contains(product.output()))
          .noneMatch(product -> product.projection().weight().format().isQuantised());
    }
    // Eight bits change some rows' choice of experts, so the typical row is held to the bound.
    List<float[]> actual = Fixtures.logits(file, plain);
    List<float[]> expected = Fixtures.logits(source, plain);
    double[] errors =
        IntStream.range(0, actual.size())
            .mapToDouble(
                i -> Fixtures.worstError(actual.subList(i, i + 1), expected.subList(i, i + 1)))
            .sorted()
            .toArray();
    assertThat(errors[errors.length / 2]).isLessThan(0.06);
  }

  @Test
  void expertsThatWouldBeRoundedAlongTheWrongSideOrUnevenlyAreRefused() {
    Fixtures.assertFails(
        Status.UNSUPPORTED,
        "a row for each input",
        () -> round(Fixtures.MODELS.resolve("gptoss"), "a.safetensors", Mix.Q8_0));
    Fixtures.assertFails(
        Status.UNSUPPORTED,
        "Name a type",
        () -> Fixtures.logits(Fixtures.MODELS.resolve("mixtral"), lossy.withWeights("auto")));
  }

  @Test
  void aFileOfVersionOneStillOpens() throws IOException {
    Path file = Fixtures.MODELS.resolveSibling("stored/version1.safetensors");
    assertThat(Fixtures.worstError(Fixtures.logits(file, plain), Fixtures.expectedLogits("viper")))
        .isLessThan(0.03);
    assertThat(TextProfile.open(file).tokenizer().size())
        .isEqualTo(TextProfile.open(Fixtures.TEXT.resolve("pieces.model")).tokenizer().size());
    Path later =
        Files.writeString(
            folder.resolve("later.safetensors"),
            Files.readString(file, ISO_8859_1)
                .replace("\"adder.version\":\"1\"", "\"adder.version\":\"2\""),
            ISO_8859_1);
    assertFails(Status.UNSUPPORTED, "Update Adder", () -> Checkpoint.open(later));
  }

  @Test
  void aViperFileIsWrittenAsItsFactSheetSays() {
    Path viper = Fixtures.MODELS.resolve("viper.viper");
    assertThat(convert(convert(viper, "between.safetensors"), "out.viper"))
        .hasSameBinaryContentAs(viper);
    Path gguf = convert(viper, "f32.gguf", plain, conversion -> conversion.use(Mix.F32, false));
    assertThat(
            Fixtures.worstError(
                Fixtures.logits(round(gguf, "again.viper", Mix.Q4_G64), plain),
                Fixtures.logits(viper, plain)))
        .isLessThan(0.25);
    assertFails(
        Status.UNSUPPORTED,
        "only a Nanbeige",
        () -> round(Fixtures.MODELS.resolve("qwen3"), "no.viper", Mix.Q4_G64));
  }

  @ParameterizedTest
  @ValueSource(strings = {"split.json", "digits.json", "prepend.json", "pieces.model"})
  void aTokenizerGivesTheSameIdsFromEitherFile(String name) throws IOException {
    Path tokenizer = Fixtures.TEXT.resolve(name);
    Tokenizer original = TextProfile.open(tokenizer).tokenizer();
    Path model =
        GgufBuilder.chatModel(
                new SyntheticModel("llama", 32, 32, 1, 2, 2, 16, original.size() + 3, true, 1))
            .write(folder.resolve("toy.gguf"));
    Text text = Text.foreign("The 12345 quick foxes weren't  there,\n\nsaid é.");
    for (String file : List.of("out.gguf", "out.safetensors"))
      assertThat(
              TextProfile.open(
                      convert(model, file, plain.withTokenizer(tokenizer.toString()), _ -> {}))
                  .tokenizer()
                  .encode(text, true))
          .as(file)
          .isEqualTo(original.encode(text, true));
  }

  @ParameterizedTest
  @CsvSource({
    "Q4_K_M, a.gguf, 0.01",
    "IQ4_XS, a.gguf, 0.01",
    "Q3_K_M, a.gguf, 0.03",
    "Q2_K, a.safetensors, 0.1",
    "IQ3_XXS, a.safetensors, 0.1",
    "IQ2_S, a.gguf, 0.1",
    "Q8_0, a.gguf, 0.0002",
    "Q5_G64, a.safetensors, 0.003",
    "BF16, a.safetensors, 0.0001"
  })
  void aRoundedFileKeepsItsTemplateAndWhatItLost(Mix mix, String name, double most)
      throws IOException {
    Path source = toy(256);
    assertFails(
        Status.INVALID_ARGUMENT,
        "--quality-lossy",
        () -> convert(source, name, plain, conversion -> conversion.use(mix, false)));
    Path file =
        convert(
            source,
            name,
            lossy,
            conversion -> {
              conversion.use(mix, false);
              conversion.calibrateOn(Optional.of("Some words. ".repeat(20)));
            });
    var divergence = new Divergence();
    List<float[]> expected = Fixtures.logits(source, plain);
    List<float[]> actual = Fixtures.logits(file, plain);
    IntStream.range(0, actual.size()).forEach(i -> divergence.add(expected.get(i), actual.get(i)));
    try (Checkpoint written = Checkpoint.open(file)) {
      assertThat(Quality.of(written).orElseThrow().loss().figures().get("kl_mean"))
          .isPositive()
          .isLessThan(most)
          .isBetween(divergence.klMean() / 4, divergence.klMean() * 4);
      assertThat(TextProfile.of(written).template()).isEqualTo(TextProfile.open(source).template());
    }
  }

  @Test
  void narrowingThatChangesNoWeightNeedsNoConsent() {
    try (Checkpoint written =
        Checkpoint.open(
            convert(
                Fixtures.MODELS.resolve("llama2"),
                "a.safetensors",
                plain,
                conversion -> conversion.use(Mix.BF16, false)))) {
      assertThat(Quality.of(written)).isEmpty();
      assertThat(written.tensors().get("model.embed_tokens.weight").format())
          .isEqualTo(WeightFormat.BF16);
    }
  }

  @Test
  void autoFitsItsBudgetAndSpendsIt() throws IOException {
    Path source = toy(256);
    Settings settings = lossy.withThreads(1).withContext(64);
    var cpu = new CpuBackend();
    long room;
    try (Checkpoint uniform = Checkpoint.open(round(source, "q5.gguf", Mix.Q5_K_M))) {
      room = cpu.footprint(new SourceModel(uniform).program(), settings).bytes(64);
    }
    try (Checkpoint fitted =
        Checkpoint.open(
            convert(
                source,
                "auto.gguf",
                settings,
                conversion ->
                    conversion.fit(new dev.adder.quantise.Budget(cpu, room, settings))))) {
      assertThat(cpu.footprint(new SourceModel(fitted).program(), settings).bytes(64))
          .isBetween(room - 10_000, room);
    }
    assertFails(
        Status.OUT_OF_MEMORY,
        "Even at its smallest",
        () ->
            convert(
                source,
                "no.gguf",
                settings,
                conversion ->
                    conversion.fit(new dev.adder.quantise.Budget(cpu, 200_000, settings))));
  }

  @Test
  void aLoadRoundsAndMeasuresOnce() throws IOException {
    Path source = toy(64);
    assertFails(
        Status.INVALID_ARGUMENT,
        "--quality-lossy",
        () -> Fixtures.logits(source, plain.withWeights("w8_g32")));
    assertFails(
        Status.INVALID_ARGUMENT,
        "--quality-lossy",
        () -> Fixtures.logits(source, plain.withKv("q4")));
    Settings both = lossy.withWeights("w8_g32").withKv("Q8");
    List<float[]> first = Fixtures.logits(source, both);
    assertThat(Fixtures.worstError(first, Fixtures.logits(source, plain))).isBetween(1e-4, 0.03);
    assertThat(notices.removeFirst()).contains("kept in");
    List<String> warnings = List.copyOf(notices);
    assertThat(warnings)
        .hasSize(2)
        .allMatch(
            line ->
                line.matches(
                    "Warning: .* rounded to (q8|W8_G32).*KL divergence is 0\\.0.*top-1"
                        + " agreement.*built-in text\\."));
    notices.clear();
    assertThat(Fixtures.logits(source, both).toArray()).isEqualTo(first.toArray());
    assertThat(notices).isEqualTo(warnings);
  }

  @Test
  void aLoadRoundsInMemoryWhereThereIsNoCache() throws IOException {
    try (Checkpoint source = Checkpoint.open(toy(64))) {
      var conversion =
          new Conversion(source, TextFiles.of(source), new SafetensorsContainer(), lossy);
      conversion.use(Mix.Q6_G64, true);
      assertThat(
              new RoundedModels(source.path(), source)
                  .make("", conversion, Fixtures.into(notices))
                  .quality()
                  .orElseThrow()
                  .loss()
                  .figures()
                  .get("kl_mean"))
          .isBetween(1e-9, 1e-3);
      assertThat(notices).singleElement().asString().contains("cannot be written");
    }
  }

  @Test
  void aRefusalHarmsNoFile() throws IOException {
    Path source = toy(64);
    byte[] bytes = Files.readAllBytes(source);
    Files.createSymbolicLink(folder.resolve("link.gguf"), source);
    assertFails(
        Status.INVALID_ARGUMENT,
        "is one of the inputs",
        () -> round(source, "link.gguf", Mix.Q8_0));
    assertThat(source).hasBinaryContent(bytes);
    Arrays.fill(bytes, bytes.length - 4, bytes.length, (byte) -1);
    Files.write(source, bytes);
    Files.writeString(folder.resolve("old.gguf"), "precious");
    assertThatThrownBy(() -> convert(source, "old.gguf"))
        .hasMessageMatching("The tensor \\S+\\.weight holds NaN.*");
    assertThat(folder.resolve("old.gguf")).hasContent("precious");
    assertFails(
        Status.DEVICE_ERROR, "Free some space", () -> AtomicFile.makeRoom(source, Long.MAX_VALUE));
    assertThat(folder).isDirectoryNotContaining("glob:**.tmp");
  }
}
