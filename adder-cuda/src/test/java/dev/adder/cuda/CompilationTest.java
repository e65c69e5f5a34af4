package dev.adder.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.Settings;
import dev.adder.backend.Runner;
import dev.adder.chat.TextModel;
import dev.adder.format.Checkpoint;
import dev.adder.model.Architecture;
import dev.adder.model.Mtp;
import dev.adder.model.SyntheticModel;
import dev.adder.model.Whisper;
import dev.adder.program.DraftHead;
import dev.adder.program.Program;
import dev.adder.tensor.SeededWeights;
import dev.adder.tensor.WeightFormat;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Retrieval;
import dev.adder.testing.Sights;
import dev.adder.testing.Sounds;
import dev.adder.testing.StepCases;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Compiles the kernels for every supported card, which needs NVRTC but no GPU. */
@Tag("slow")
@Execution(ExecutionMode.CONCURRENT)
class CompilationTest {
  private static void compile(Program program, Settings settings, int architecture, int... rows) {
    var gpu = new FakeGpu(architecture, 80L << 30);
    Runner runner = new CudaBackend().load(gpu, program, settings.withContext(128));
    for (int count : rows) GuardsTest.step(runner, count);
    compile(gpu);
  }

  private static void compile(FakeGpu gpu) {
    Optional<Nvrtc> compiler = Libraries.here().toolkit("nvrtc", 13).map(Nvrtc::new);
    assumeTrue(compiler.isPresent(), "skipped: NVRTC is not installed");
    int architecture = gpu.card().architecture();
    assertThat(
            gpu.sources.stream()
                .map(source -> compiler.get().compile(source, architecture))
                .toList())
        .isNotEmpty()
        .allMatch(code -> code[1] == 'E');
  }

  // One layer holds seven matrices, so three take in every format.
  private static Program withFormats(List<WeightFormat> formats) {
    var seeded = new SeededWeights(1, 1 << 12);
    var next = new AtomicInteger();
    try (Checkpoint checkpoint =
        new SyntheticModel("nanbeige", 256, 256, 3, 4, 2, 64, 300, false, 2).checkpoint("Q4_0")) {
      return Architecture.programOf(
          checkpoint,
          matrix ->
              seeded.matrix(
                  matrix.name(),
                  formats.get(next.getAndIncrement() % formats.size()),
                  matrix.rows(),
                  matrix.columns()));
    }
  }

  @ParameterizedTest
  @CsvSource({
    "gemma4, 80",
    "gemma4moe, 90",
    "lfm2moe, 89",
    "qwen35moe, 120",
    "gptoss-mxfp4, 90",
    "gemma2, 86",
    "deepseek3, 89"
  })
  void theKernelsOfOtherKindsOfLayerCompile(String model, int architecture) {
    try (Checkpoint checkpoint = Checkpoint.open(Fixtures.MODELS.resolve(model + ".gguf"))) {
      compile(
          Architecture.programOf(Fixtures.rounded(checkpoint, WeightFormat.F16), matrix -> matrix),
          Fixtures.quiet(),
          architecture);
    }
  }

  @ParameterizedTest
  @CsvSource({"qwen3.gguf, F16", "modernbert.gguf, F16", "gemma.gguf, F32", "bert-reranker, F32"})
  void theKernelsOfModelsThatArePooledCompile(String model, WeightFormat format) {
    try (Checkpoint checkpoint = Checkpoint.open(Retrieval.FOLDER.resolve(model))) {
      compile(
          Architecture.programOf(Fixtures.rounded(checkpoint, format), matrix -> matrix),
          Fixtures.quiet(),
          89);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"qwen3vl", "gemma4"})
  void theKernelsOfModelsThatSeeCompile(String name) {
    try (TextModel model = Sights.open(name, Fixtures.quiet().withDevice("cpu"))) {
      compile(model.engine().program(), Fixtures.quiet(), 89);
      compile(model.engine().sight().tower().encoder().withMaxPositions(256), Fixtures.quiet(), 89);
    }
  }

  @Test
  void theKernelsOfADraftHeadAndItsStoreCompile() {
    try (Checkpoint checkpoint = Checkpoint.open(Fixtures.DRAFTS.resolve("qwen35.gguf"))) {
      DraftHead head =
          Mtp.of(
              checkpoint, Architecture.programOf(checkpoint, matrix -> matrix), matrix -> matrix);
      var gpu = new FakeGpu(89, 80L << 30);
      new CudaBackend().load(gpu, head.layer(), Fixtures.quiet().withContext(128));
      var model = new FakeGpu(89, 80L << 30);
      new CudaBackend()
          .load(model, Architecture.programOf(checkpoint, matrix -> matrix), Fixtures.quiet())
          .storeRows(1, 1, head.embedding());
      gpu.sources.add(model.sources.getLast());
      compile(gpu);
    }
  }

  @Test
  void theKernelsOfWhispersDecoderCompile() {
    try (Checkpoint checkpoint = Checkpoint.open(Sounds.FOLDER.resolve("whisper.bin"))) {
      compile(new Whisper(checkpoint).decoder(), Fixtures.quiet(), 89);
    }
  }

  @ParameterizedTest
  @CsvSource({"Gemma-4-31B, Q4_K_M, 89", "Mixtral-8x7B, F16, 120"})
  void phasesThatAreCutIntoPassesCompile(String model, String format, int architecture) {
    compile(PublishedShapes.program(model, format), Fixtures.quiet(), architecture, 4);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "attention that looks ahead in Q8_0",
        "attention of 320 that looks ahead in F16",
        "two kinds of mixture in F16",
        "clamps in BF16",
        "two adapters and none in F16",
        "two kinds of delta rule in F16",
        "two kinds of Mamba in BF16",
        "latent attention of 576 in BF16"
      })
  void programsOfRowsCompile(String name) {
    compile(
        StepCases.all(List.of()).stream()
            .filter(each -> each.toString().equals(name))
            .findFirst()
            .orElseThrow()
            .program(),
        Fixtures.quiet(),
        86);
  }

  @ParameterizedTest
  @ValueSource(ints = {80, 86, 89, 90, 120})
  void everyKernelCompilesFor(int architecture) {
    // No format's code depends on the card, and each takes seconds to compile.
    List<WeightFormat> formats =
        architecture != 90
            ? List.of(WeightFormat.F16, WeightFormat.Q4_K, WeightFormat.FP8)
            : Stream.of(WeightFormat.values())
                .filter(format -> format.isQuantised() || format == WeightFormat.F16)
                // The formats with codebooks share one decoder.
                .filter(format -> !format.name().matches("IQ1_.|IQ[23]_XXS|IQ2_S"))
                .toList();
    compile(
        withFormats(formats)
            .withRoundedCache(architecture < 89 ? WeightFormat.Q8_0 : WeightFormat.Q4_0),
        Fixtures.quiet(),
        architecture);
    compile(GuardsTest.program("tiny", "BF16"), Fixtures.quiet(), architecture, 4);
    compile(GuardsTest.program("tiny", "BF16"), Fixtures.quiet().withExact(true), architecture);
    try (Checkpoint gpt2 = Checkpoint.open(Fixtures.MODELS.resolve("gpt2"))) {
      compile(Architecture.programOf(gpt2, matrix -> matrix), Fixtures.quiet(), architecture);
    }
  }
}
