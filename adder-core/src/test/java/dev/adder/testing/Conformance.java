package dev.adder.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import dev.adder.Settings;
import dev.adder.backend.Backend;
import dev.adder.backend.Batch;
import dev.adder.backend.Device;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.backend.reference.ReferenceBackend;
import dev.adder.chat.TextModel;
import dev.adder.engine.Backends;
import dev.adder.engine.HeadOracle;
import dev.adder.engine.Placement;
import dev.adder.format.Checkpoint;
import dev.adder.job.Sharing;
import dev.adder.model.AdapterFile;
import dev.adder.model.Architecture;
import dev.adder.model.SyntheticModel;
import dev.adder.program.Adaptation;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import dev.adder.program.Step;
import dev.adder.speech.Hearings;
import dev.adder.tensor.SeededWeights;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.TestInstance;

/** What every back end must do. A back end's test extends this and names its devices. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
public abstract class Conformance {
  public static final List<String> CHECKPOINTS =
      List.of(
          "llama2",
          "llama2.gguf",
          "llama3",
          "llama3.gguf",
          "mistral",
          "smollm3",
          "smollm3.gguf",
          "qwen2",
          "qwen2.gguf",
          "qwen3",
          "qwen3.gguf",
          "granite",
          "granite.gguf",
          "phi3",
          "phi3.gguf",
          "gpt2",
          "gpt2.gguf",
          "nanbeige",
          "nanbeige.gguf",
          "viper.viper");

  public static final List<String> MIXTURES =
      List.of("mixtral", "mixtral.gguf", "qwen3moe", "qwen3moe.gguf");

  public static final List<String> RECURRENT = List.of("lfm2", "lfm2moe", "qwen35", "qwen35moe");

  /** These come in both formats, with llama.cpp's logits too. */
  public static final List<String> HYBRIDS =
      Stream.concat(
              RECURRENT.stream(),
              Stream.of("gemma3", "gemma4", "gemma4moe", "gptoss", "gptoss-mxfp4"))
          .toList();

  /**
   * These come in both formats. Emulators run only the first, whose norms across heads no other
   * case has.
   */
  public static final List<String> LESS_COMMON =
      List.of(
          "olmo2",
          "olmo3",
          "gemma2",
          "ministral3",
          "glm4",
          "glm4moe",
          "qwen3next",
          "qwen2moe",
          "minimax",
          "cohere2",
          "starcoder2",
          "biased",
          "deepseek2",
          "deepseek3",
          "granite4",
          "nemotronh");

  private static final List<String> OTHERS = List.of("phi4", "phi4.gguf", "fp8");

  private static final double HALVES_TOLERANCE = 0.02;

  protected abstract Backend backend();

  /** Returns the error allowed on FP32 weights. A cosine of 0.9999 is an error of 0.014. */
  protected double fp32Tolerance() {
    return 1e-4;
  }

  /** Returns how many positions to run; emulators take fewer. */
  protected int length() {
    return 80;
  }

  protected boolean fillsPages() {
    return length() > Batch.PAGE + 12;
  }

  protected List<WeightFormat> formats() {
    return List.of(WeightFormat.values());
  }

  /** Returns how many rows at a time each format runs. */
  protected int[] batchSizes() {
    return new int[] {1, 7, 29};
  }

  protected boolean roundsInputsToFp8() {
    return false;
  }

  protected boolean hasExactMode() {
    return true;
  }

  protected int threads() {
    return 3;
  }

  protected List<Device> devices() {
    List<Device> usable = backend().devices().stream().filter(Device::usable).toList();
    assumeTrue(!usable.isEmpty(), "skipped: no usable " + backend().name() + " device");
    return usable;
  }

  /** Returns the sizes of batch that a step's case takes in turn. */
  protected int[] stepBatches() {
    return length() < Batch.PAGE
        ? new int[] {1, 3, length() - 4}
        : new int[] {1, 3, 7, 1, 29, 200, 2, 1};
  }

  private double toleranceOf(WeightFormat format, Program program) {
    // A card that has FP8 inputs keeps four bits of each, which is an error of 2.7% in every
    // product.
    if (format == WeightFormat.FP8 && roundsInputsToFp8()) return 0.08;
    if (format == WeightFormat.F32) return program.attentions().isEmpty() ? 1e-4 : fp32Tolerance();
    // GPUs round a delta rule's heads and gates to F16, and its state carries that from row to row.
    if (format == WeightFormat.F16)
      return program.steps().stream().anyMatch(Step.Delta.class::isInstance) ? 0.008 : 0.004;
    return format.isQuantised() ? 0.03 : 0.02;
  }

  @TestFactory
  public Stream<DynamicTest> everyStepMatchesTheReference() {
    int length = IntStream.of(stepBatches()).sum();
    return onEachDevice(
        StepCases.all(length() < Batch.PAGE ? List.of() : formats()),
        (device, each) -> {
          Program program = each.program();

          try (Runner runner =
              backend().load(program, device, Fixtures.quiet().withThreads(threads()))) {
            new Routes(program, length)
                .assertClose(
                    StepCases.added(
                        program,
                        Runs.outputs(
                            runner,
                            program,
                            length,
                            program.isCausal() ? stepBatches() : new int[] {length})),
                    StepCases.added(program, Runs.onReference(program, length)),
                    toleranceOf(each.format(), program),
                    each.toString());
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest> everyArchitectureGivesTheLogitsOfTransformers() {
    return onEachDevice(
        Stream.of(
                CHECKPOINTS,
                OTHERS,
                MIXTURES,
                HYBRIDS,
                fillsPages()
                    ? LESS_COMMON.stream().flatMap(name -> Stream.of(name, name + ".gguf")).toList()
                    : LESS_COMMON.subList(0, 1),
                HYBRIDS.stream().map(name -> name + ".gguf").toList())
            .flatMap(List::stream)
            .toList(),
        (device, model) -> {
          try (Checkpoint checkpoint = Checkpoint.open(Fixtures.MODELS.resolve(model))) {
            Program program = Architecture.programOf(checkpoint, matrix -> matrix);

            var routes = new Routes(program, length());
            for (int step : new int[] {1, 29}) {
              List<float[]> logits = run(backend(), device, program, step, threads());
              boolean quantised = model.endsWith("viper") || model.contains("fp");
              routes.assertClose(
                  logits,
                  Fixtures.expectedLogits(model),
                  quantised ? 0.03 : fp32Tolerance(),
                  step + " at a time");
              // llama.cpp keeps keys and values in F16.
              if (model.endsWith(".gguf") && HYBRIDS.contains(model.replace(".gguf", "")))
                routes.assertClose(
                    logits,
                    Fixtures.logitsIn(model.replace(".gguf", ".llama.logits")),
                    0.03,
                    "against llama.cpp");
            }
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest> adaptersGiveTheLogitsOfPeftAlsoBesideEachOther() {
    return onEachDevice(
        List.of("llama3", "gpt2", "phi3", "granite", "gemma3", "qwen35"),
        (device, model) -> {
          List<String> names =
              model.equals("llama3")
                  ? List.of("llama3-plain", "llama3-patterned")
                  : List.of(model + "-plain");
          List<AdapterFile> files =
              names.stream()
                  .map(name -> AdapterFile.open(Fixtures.ADAPTERS.resolve(name)))
                  .toList();
          var expected = new ArrayList<>(List.of(Fixtures.expectedLogits(model)));
          for (String name : names)
            expected.add(Fixtures.logitsIn("../adapters/" + name + ".logits"));
          try (Checkpoint checkpoint = Checkpoint.open(Fixtures.MODELS.resolve(model))) {
            Program plain = Architecture.programOf(checkpoint, matrix -> matrix);
            Program program =
                Adaptation.of(
                    plain, files.stream().map(file -> file.fittedTo(checkpoint, plain)).toList());
            try (Runner runner =
                backend()
                    .load(
                        program,
                        device,
                        Fixtures.quiet().withThreads(threads()).withContext(128))) {
              var batch = new Batch(runner.capacity());
              int[][] pages = {{0}, {1}, {2}};
              int done = 0;
              int turn = 0;
              for (int rows : new int[] {9, 1, 2, 1}) {
                batch.reset(() -> false);
                for (int adapter = 0; adapter < expected.size(); adapter++) {
                  for (int at = done; at < done + rows; at++) {
                    batch.add(Fixtures.IDS[at], at, pages[adapter], at == done + rows - 1);
                    batch.adapt(adapter);
                    if (at == done && at > 0) batch.startFrom(2 * adapter + turn);
                  }
                  batch.keep(2 * adapter + 1 - turn);
                }
                runner.run(batch);
                int last = done + rows - 1;
                assertThat(
                        Fixtures.worstError(
                            Runs.outputs(runner, batch, program),
                            expected.stream().map(all -> all.get(last)).toList()))
                    .as("position %d", last)
                    .isLessThan(fp32Tolerance());
                done += rows;
                turn = 1 - turn;
              }
            }
          } finally {
            files.forEach(AdapterFile::close);
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest> halvesAndRoundedWeightsFollowTheReferenceInEveryKindOfLayer() {
    return onEachDevice(
        HYBRIDS.stream().flatMap(name -> Stream.of(name + " F16", name + " Q8_0")).toList(),
        (device, name) -> {
          WeightFormat format = WeightFormat.named(name.substring(name.indexOf(' ') + 1));
          try (Checkpoint checkpoint =
              Checkpoint.open(Fixtures.MODELS.resolve(name.replaceFirst(" .*", ".gguf")))) {
            Program program =
                Architecture.programOf(
                    Fixtures.rounded(tamed(checkpoint), format), matrix -> matrix);
            List<float[]> expected = run(new ReferenceBackend(), device, program, 29, 1);
            var routes = new Routes(program, length());
            for (int step : batchSizes())
              routes.assertClose(
                  run(backend(), device, program, step, threads()),
                  expected,
                  format.isQuantised() || name.contains("mxfp4") ? 0.06 : 0.01,
                  name + ", " + step + " at a time");
          }
        });
  }

  // The fixtures' weights are large, so that a wrong program shows. They would magnify 8-bit
  // inputs' rounding tenfold.
  private static Checkpoint tamed(Checkpoint source) {
    return source.with(
        source.kind(),
        source.tensors().values().stream()
            .map(
                tensor -> {
                  if (tensor.format().isQuantised()
                      || !tensor
                          .name()
                          .matches(
                              "blk.*(attn_(q|qkv|q_norm|output)|ssm_out|out_proj|ffn_down.*|proj|post_.*norm)\\.weight"))
                    return tensor;
                  var values = FloatBuffer.allocate(tensor.rows() * tensor.columns());
                  for (int row = 0; row < tensor.rows(); row++) {
                    for (float value : tensor.slice(row, 1).values()) values.put(value / 4);
                  }
                  return Tensor.ofFloats(tensor.name(), tensor.rows(), values.array());
                })
            .toList());
  }

  @TestFactory
  public Stream<DynamicTest> recurrentStatesAreKeptMidBatchCopiedAndTakenUpByOthers() {
    return onEachDevice(
        List.of("lfm2 F32", "qwen35 F32", "lfm2 F16", "qwen35 F16"),
        (device, name) -> {
          String model = name.replaceFirst(" .*", ".gguf");
          List<float[]> expected = Fixtures.expectedLogits(model);
          try (Checkpoint checkpoint = Checkpoint.open(Fixtures.MODELS.resolve(model));
              Arena arena = Arena.ofConfined()) {
            Program program =
                Architecture.programOf(
                    Fixtures.rounded(checkpoint, WeightFormat.named(name.replaceFirst(".* ", ""))),
                    matrix -> matrix);
            try (Runner runner =
                backend()
                    .load(
                        program,
                        device,
                        Fixtures.quiet().withThreads(threads()).withContext(128))) {
              var batch = new Batch(runner.capacity());
              int[][] pages = {{0}, {1}, {2}};
              int[] kept = {2, 5, 6};
              for (int s = 0; s < 3; s++) {
                for (int at = 0; at < 7; at++) {
                  batch.add(Fixtures.IDS[at], at, pages[s], false);
                  if (at == 6 || at == kept[s]) batch.keep(at == kept[s] ? s : 3 + s);
                }
              }
              runner.run(batch);
              MemorySegment state = arena.allocate(program.stateBytes(), 64);
              runner.readState(1, state);
              runner.writeState(7, state);
              for (int rows : new int[] {1, 2, 5}) {
                batch.reset(() -> false);
                var wanted = new ArrayList<float[]>();
                for (int s = 0; s < 3; s++) {
                  for (int at = kept[s] + 1; at <= kept[s] + rows; at++) {
                    batch.add(Fixtures.IDS[at], at, pages[s], true);
                    wanted.add(expected.get(at));
                    if (at == kept[s] + 1) batch.startFrom(s == 1 ? 7 : s);
                  }
                  batch.keep(3 + s);
                }
                runner.run(batch);
                assertThat(Fixtures.worstError(Runs.outputs(runner, batch, program), wanted))
                    .as("%d rows each", rows)
                    .isLessThan(name.endsWith("F32") ? fp32Tolerance() : 0.02);
              }
            }
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest>
      aProgramOnSeveralDevicesGivesTheSameLogitsAlsoFromACopiedPageAndState() {
    return onEachDevice(
        List.of("qwen3moe", "gemma3", "nanbeige", "lfm2"),
        (device, name) -> {
          try (Checkpoint checkpoint = Checkpoint.open(Fixtures.MODELS.resolve(name));
              Arena arena = Arena.ofConfined()) {
            // That fixture has too few layers for a state on each side.
            Program program =
                name.equals("lfm2")
                    ? convolutionsAndAttentions()
                    : Architecture.programOf(checkpoint, matrix -> matrix);
            var own = new Backends.Target(backend(), device);
            var cpu = new Backends.Target(new CpuBackend(), new CpuBackend().devices().getFirst());
            List<float[]> expected =
                name.equals("lfm2")
                    ? run(new ReferenceBackend(), device, program, 13, Fixtures.quiet(), 13)
                    : Fixtures.expectedLogits(name);
            try (Runner runner =
                Placement.load(
                    program,
                    switch (name) {
                      case "gemma3" -> List.of(own, cpu, own);
                      case "qwen3moe" -> List.of(cpu, own);
                      default -> List.of(own, own);
                    },
                    List::of,
                    Fixtures.quiet().withThreads(threads()).withContext(128))) {
              assertThat(runner.description()).contains(", then ");
              var batch = new Batch(runner.capacity());
              int[] first = {0};
              for (int at = 0; at < 12; at++) batch.add(Fixtures.IDS[at], at, first, at > 9);
              batch.keep(0);
              runner.run(batch);
              List<float[]> logits = new ArrayList<>(Runs.outputs(runner, batch, program));
              int[] copied = runner.pageBytes() > 0 ? new int[] {1} : first;
              MemorySegment page = arena.allocate(runner.pageBytes(), 64);
              MemorySegment state = arena.allocate(program.stateBytes(), 64);
              runner.readPage(0, page);
              runner.writePage(1, page);
              runner.readState(0, state);
              runner.writeState(2, state);
              batch.reset(() -> false);
              batch.add(Fixtures.IDS[12], 12, copied, true);
              batch.startFrom(2);
              batch.keep(1);
              runner.run(batch);
              logits.addAll(Runs.outputs(runner, batch, program));
              assertThat(Fixtures.worstError(logits, expected.subList(10, 13)))
                  .isLessThan(fp32Tolerance());
            }
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest> encodersGiveTheStatesOfTransformers() {
    return onEachDevice(
        List.of("bert", "roberta"),
        (device, model) -> {
          try (Checkpoint checkpoint = Checkpoint.open(Fixtures.MODELS.resolve(model));
              Runner runner =
                  backend()
                      .load(
                          Architecture.programOf(checkpoint, matrix -> matrix),
                          device,
                          Fixtures.quiet().withThreads(threads()))) {
            var batch = new Batch(runner.capacity());
            int[] other = {0};
            int[] pages = {2, 1};
            for (int at = 0; at < 5; at++) batch.add(at, at, other, false);
            for (int at = 0; at < Fixtures.IDS.length; at++)
              batch.add(Fixtures.IDS[at], at, pages, false);
            Runs.makeRoom(batch, Architecture.programOf(checkpoint, matrix -> matrix));
            runner.run(batch);
            assertThat(
                    Fixtures.worstError(
                        Runs.outputs(
                                runner, batch, Architecture.programOf(checkpoint, matrix -> matrix))
                            .subList(5, batch.rows()),
                        Fixtures.expectedLogits(model)))
                .isLessThan(1e-4);
          }
        });
  }

  // The cache and a GPU's activations are F16, which these large weights magnify. A wrong
  // mask is off by about 0.1.
  @TestFactory
  public Stream<DynamicTest> modelsThatSeeGiveTheLogProbabilitiesOfTransformers() {
    return onEachDevice(
        fillsPages() ? Sights.MODELS : List.of("qwen3vl", "gemma3"),
        (device, name) -> {
          assumeAnEngineFinds(device);
          try (TextModel model =
              Sights.open(
                  name, Fixtures.quiet().withDevice(device.name()).withThreads(threads()))) {
            Sights.assertAsTransformers(
                Sights.start(model, Sights.chat(name), Sharing.OPEN), name, 0.03);
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest> whisperGivesTheLogitsOfTransformers() {
    return onEachDevice(
        List.of("whisper", "whisper.bin"),
        (device, name) -> {
          assumeAnEngineFinds(device);
          // whisper.cpp's file is in F16, as its keys and values then are.
          Hearings.assertAsTransformers(
              name,
              Fixtures.quiet().withDevice(device.name()).withThreads(threads()),
              Math.max(fp32Tolerance(), name.endsWith(".bin") ? 0.01 : 0));
        });
  }

  private static void assumeAnEngineFinds(Device device) {
    assumeTrue(
        Backends.all().stream().anyMatch(target -> target.device().name().equals(device.name())),
        "skipped: an engine finds no emulated device");
  }

  @TestFactory
  public Stream<DynamicTest> everyFormatMatchesTheReferenceOnOddShapes() {
    var expected = new ConcurrentHashMap<WeightFormat, List<float[]>>();
    return onEachDevice(
        formats(),
        (device, format) -> {
          Program program = oddProgram(format);
          List<float[]> reference =
              expected.computeIfAbsent(
                  format, _ -> run(new ReferenceBackend(), device, program, 29, 1));
          for (int step : batchSizes()) {
            assertThat(
                    Fixtures.worstError(
                        run(backend(), device, program, step, threads()), reference))
                .as("%d at a time", step)
                .isLessThan(
                    format == WeightFormat.F32
                        ? fp32Tolerance()
                        : format.isQuantised() ? 0.03 : 0.015);
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest> aRoundedCacheMatchesTheReferences() {
    return onEachDevice(
        List.of("Q8_0 22", "Q4_0 22", "Q8_0 64", "Q4_0 96", "Q4_0 128"),
        (device, name) -> {
          WeightFormat type = WeightFormat.named(name.substring(0, 4));
          try (Checkpoint checkpoint =
              new SyntheticModel(
                      "llama", 256, 64, 1, 4, 2, Integer.parseInt(name.substring(5)), 67, false, 1)
                  .checkpoint("F16")) {
            Program plain = Architecture.programOf(checkpoint, matrix -> matrix);
            Program program = plain.withRoundedCache(type);
            List<float[]> unrounded = run(new ReferenceBackend(), device, plain, 29, 1);
            double loss =
                Fixtures.worstError(run(new ReferenceBackend(), device, program, 29, 1), unrounded);
            assertThat(loss)
                .isBetween(
                    type == WeightFormat.Q4_0 ? 0.02 : 0.001,
                    type == WeightFormat.Q4_0 ? 0.15 : 0.01);
            // A value on the edge between two levels may fall either way, so the sizes of the
            // errors are compared.
            for (int step : new int[] {1, 3, 29})
              assertThat(
                      Fixtures.worstError(
                          run(backend(), device, program, step, threads()), unrounded))
                  .as("%d at a time", step)
                  .isBetween(loss / 4, 1.5 * loss);
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest> sequencesInOneBatchKeepToTheirOwnPages() {
    return onEachDevice(
        List.of(WeightFormat.F32),
        (device, format) -> {
          Program program = oddProgram(format);
          List<float[]> alone = run(backend(), device, program, 1, threads());
          try (Runner runner =
              backend()
                  .load(
                      program, device, Fixtures.quiet().withThreads(threads()).withContext(128))) {
            var batch = new Batch(runner.capacity());
            int[][] pages = {{3}, {1}, {2}};
            int[] done = new int[3];
            for (int round = 0; round < 4; round++) {
              batch.reset(() -> false);
              for (int s = 0; s < 3; s++) {
                int count = round < 2 ? 3 * s + 1 : 1;
                for (int i = 0; i < count; i++, done[s]++)
                  batch.add(Fixtures.IDS[done[s]], done[s], pages[s], s != 1 && i == count - 1);
              }
              runner.run(batch);
              assertThat(
                      Fixtures.worstError(
                          Runs.outputs(runner, batch, program),
                          List.of(alone.get(done[0] - 1), alone.get(done[2] - 1))))
                  .isLessThan(fp32Tolerance());
            }
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest> manySequencesShareAPageThatWasCopiedOutAndIn() {
    return onEachDevice(
        List.of(WeightFormat.BF16, WeightFormat.Q4_K),
        (device, format) -> {
          assumeTrue(fillsPages(), "skipped: too long for an emulator");
          Program program = oddProgram(format);
          List<float[]> alone =
              run(
                  backend(),
                  device,
                  program,
                  29,
                  Fixtures.quiet().withThreads(threads()),
                  Fixtures.IDS.length);
          try (Runner runner =
                  backend()
                      .load(
                          program,
                          device,
                          Fixtures.quiet().withThreads(threads()).withContext(128));
              Arena arena = Arena.ofConfined()) {
            var batch = new Batch(runner.capacity());
            int[] first = {0};
            for (int at = 0; at < Batch.PAGE; at++) batch.add(Fixtures.IDS[at], at, first, false);
            runner.run(batch);
            MemorySegment page = arena.allocate(runner.pageBytes(), 64);
            runner.readPage(0, page);
            runner.writePage(20, page);
            int[][] pages =
                IntStream.range(0, 12)
                    .mapToObj(s -> new int[] {runner.pageBytes() > 0 && s % 2 == 0 ? 20 : 0, 1 + s})
                    .toArray(int[][]::new);
            // A sequence joins in each round, so all are at different positions.
            for (int round = 0; round < pages.length; round++) {
              batch.reset(() -> false);
              for (int s = 0; s <= round; s++)
                batch.add(
                    Fixtures.IDS[Batch.PAGE + round - s], Batch.PAGE + round - s, pages[s], true);
              runner.run(batch);
              assertThat(
                      Fixtures.worstError(
                          Runs.outputs(runner, batch, program),
                          alone.subList(Batch.PAGE, Batch.PAGE + round + 1).reversed()))
                  .as("round %d", round)
                  .isLessThan(0.04);
            }
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest> droppedWindowPartsServeOtherPages() {
    return onEachDevice(
        List.of(WeightFormat.F32, WeightFormat.F16),
        (device, format) -> {
          assumeAnEngineCanName(device);
          Settings settings = Fixtures.quiet().withThreads(threads()).withContext(1024);
          var reference = new ReferenceBackend();
          try (Checkpoint checkpoint = Windows.gemma3(100)) {
            Program program =
                Architecture.programOf(Fixtures.rounded(checkpoint, format), matrix -> matrix);
            try (Runner dropping = backend().load(program, device, settings);
                Runner keeping =
                    reference.load(program, reference.devices().getFirst(), settings)) {
              assertThat(
                      Fixtures.worstError(
                          Windows.slide(dropping, program), Windows.slide(keeping, program)))
                  .isLessThan(format == WeightFormat.F32 ? fp32Tolerance() : HALVES_TOLERANCE);
            }
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest> aDraftHeadGivesItsOraclesLogits() {
    return onEachDevice(
        List.of("qwen35", "llama", "deepseek3", "qwen35 F16", "llama F16"),
        (device, name) -> {
          assumeAnEngineCanName(device);
          assumeTrue(fillsPages() || !name.matches("deepseek3|.* F16"), "skipped: only on a GPU");
          String model = name.replace(" F16", "");
          boolean isMtp = !model.equals("llama");
          HeadOracle.checkAlongAnAnswer(
              Fixtures.rounded(
                  Checkpoint.open(Fixtures.DRAFTS.resolve(model)),
                  name.equals(model) ? WeightFormat.F32 : WeightFormat.F16),
              Fixtures.quiet()
                  .withDevice(device.name())
                  .withThreads(threads())
                  .withContext(128)
                  .withDraft(isMtp ? "mtp" : Fixtures.DRAFTS.resolve("eagle3").toString()),
              isMtp ? model : "eagle3",
              name.equals(model) ? Math.max(1e-3, fp32Tolerance()) : HALVES_TOLERANCE);
        });
  }

  private static void assumeAnEngineCanName(Device device) {
    assumeTrue(
        Backends.all().stream().anyMatch(each -> each.device().name().equals(device.name())),
        "skipped: an engine cannot name an emulated device");
  }

  @TestFactory
  public Stream<DynamicTest> exactModeGivesTheReferencesBitsInAnyBatch() {
    return onEachDevice(
        hasExactMode()
            ? List.of("odd", "nanbeige", "mistral", "qwen2", "qwen3", "granite", "gpt2")
            : List.of(),
        (device, model) -> {
          try (Checkpoint checkpoint =
              Checkpoint.open(Fixtures.MODELS.resolve(model.replace("odd", "llama2")))) {
            Program program =
                model.equals("odd")
                    ? oddProgram(WeightFormat.BF16)
                    : Architecture.programOf(checkpoint, Fixtures::asBf16);
            Settings exact = Fixtures.quiet().withExact(true).withThreads(threads());
            Object[] expected = run(new ReferenceBackend(), device, program, 29, exact).toArray();
            for (int step : new int[] {1, 29})
              assertThat(
                      Arrays.deepEquals(
                          run(backend(), device, program, step, exact).toArray(), expected))
                  .as("%d at a time", step)
                  .isTrue();
          }
        });
  }

  /** One case of a test. */
  protected interface Check<T> {
    void run(Device device, T item) throws Exception;
  }

  protected <T> Stream<DynamicTest> onEachDevice(List<T> items, Check<T> check) {
    return devices().stream()
        .flatMap(
            device ->
                items.stream()
                    .map(
                        item ->
                            dynamicTest(
                                item + " on " + device.name(), () -> check.run(device, item))));
  }

  private static Program convolutionsAndAttentions() {
    var seeded = new SeededWeights(1, 1 << 12);
    var names = new AtomicInteger();
    Supplier<Projection> square =
        () ->
            new Projection(
                seeded.matrix("m" + names.getAndIncrement(), WeightFormat.F32, 64, 64), null);
    Norm norm = Norm.rms(seeded.vector("norm", 64, 4), 1e-6f);
    var program = Program.builder();
    var x = program.embed(square.get().weight(), null, 1);
    for (int layer = 0; layer < 2; layer++) {
      x =
          x.plus(
              x.norm(norm)
                  .convolve(
                      new ProgramBuilder.ConvolutionBlock(
                          square.get(),
                          square.get(),
                          square.get(),
                          seeded.vector("taps", 4 * 64, 1),
                          square.get())));
      x =
          x.plus(
              x.norm(norm)
                  .attend(
                      new ProgramBuilder.AttentionBlock(
                          square.get(),
                          square.get(),
                          square.get(),
                          square.get(),
                          new Heads(2, 2, 32, 0.2f, Heads.NO_WINDOW, true),
                          null,
                          null),
                      null));
    }
    return program.logits(x.norm(norm), square.get().weight(), 1, 128);
  }

  /** Makes a looped model whose sizes are multiples of nothing that the format does not force. */
  protected static Program oddProgram(WeightFormat format) {
    int block = format.blockWeights();
    SyntheticModel shape =
        switch (block) {
          case 1 -> new SyntheticModel("nanbeige", 75, 301, 1, 7, 1, 22, 67, false, 2);
          case 256 -> new SyntheticModel("nanbeige", 256, 768, 1, 4, 2, 64, 67, false, 2);
          default ->
              new SyntheticModel("nanbeige", 3 * block, 576 + block, 1, 12, 4, 16, 67, false, 2);
        };
    try (Checkpoint checkpoint = shape.checkpoint(format.name())) {
      return Architecture.programOf(checkpoint, matrix -> matrix);
    }
  }

  protected List<float[]> run(
      Backend backend, Device device, Program program, int step, int threads) {
    return run(backend, device, program, step, Fixtures.quiet().withThreads(threads));
  }

  private List<float[]> run(
      Backend backend, Device device, Program program, int step, Settings settings) {
    return run(backend, device, program, step, settings, length());
  }

  private List<float[]> run(
      Backend backend, Device device, Program program, int step, Settings settings, int length) {
    // Every row asks for logits, and the CPU has room for 32 unless told.
    Settings roomy = step > 32 && backend.isHost() ? settings.withParallel(step) : settings;
    try (Runner runner = backend.load(program, device, roomy.withContext(128))) {
      return Runs.outputs(runner, program, length, step);
    }
  }
}
