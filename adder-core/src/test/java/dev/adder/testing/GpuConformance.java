package dev.adder.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.Settings;
import dev.adder.backend.Batch;
import dev.adder.backend.Choice;
import dev.adder.backend.Draw;
import dev.adder.backend.Runner;
import dev.adder.backend.Sampler;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.engine.Engine;
import dev.adder.engine.HeadOracle;
import dev.adder.engine.Sequence;
import dev.adder.format.Checkpoint;
import dev.adder.model.Architecture;
import dev.adder.model.SyntheticModel;
import dev.adder.program.Program;
import dev.adder.tensor.WeightFormat;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

/** What a GPU back end must do besides, whose kernels differ with the size of a batch. */
public abstract class GpuConformance extends Conformance {
  private static final int[] LONG_TEXT = new SplittableRandom(1).ints(700, 0, 1024).toArray();

  /** Returns the model for these tests, which has at least 1,024 tokens. */
  protected Program program(String format) {
    return tiny(format);
  }

  protected int[] chunkSizes() {
    return new int[] {300, 1, 3, 7, 1, 230, 70, 33, 1, 2};
  }

  protected int repeats() {
    return 100;
  }

  public static Program tiny(String format) {
    try (Checkpoint checkpoint =
        new SyntheticModel("nanbeige", 1280, 1536, 1, 12, 2, 128, 20_011, false, 2)
            .checkpoint(format)) {
      return Architecture.programOf(checkpoint, matrix -> matrix);
    }
  }

  // Feeds the text in chunks of the given sizes, and returns the logits after each.
  public static List<float[]> chunks(Runner runner, int vocabulary, int... sizes) {
    var batch = new Batch(runner.capacity());
    int[] pages = IntStream.range(0, 11).map(page -> 11 - page).toArray();
    var rows = new ArrayList<float[]>();
    int done = 0;
    for (int size : sizes) {
      batch.reset(() -> false);
      for (int i = 0; i < size; i++, done++) {
        batch.add(LONG_TEXT[done], done, pages, i == size - 1);
        if (runner.capacity().states() == 0) continue;
        if (i == 0 && done > 0) batch.startFrom((rows.size() + 1) % 2);
        if (i == size - 1) batch.keep(rows.size() % 2);
      }
      runner.run(batch);
      rows.add(new float[vocabulary]);
      runner.logits(0, rows.getLast());
    }
    return rows;
  }

  @TestFactory
  public Stream<DynamicTest> longPromptsAndTheStepsAfterThemMatchTheCpu() {
    int[] sizes = chunkSizes();
    return onEachDevice(
        List.of("BF16", "Q4_G64", "Q4_K_M", "BF16 q8"),
        (device, name) -> {
          Program program = program(name.replace(" q8", ""));
          Settings settings = Fixtures.quiet().withContext(1024).withThreads(2);
          var cpu = new CpuBackend();
          try (Runner expected = cpu.load(program, cpu.devices().getFirst(), settings);
              Runner actual =
                  backend()
                      .load(
                          name.endsWith("q8")
                              ? program.withRoundedCache(WeightFormat.Q8_0)
                              : program,
                          device,
                          settings)) {
            assertThat(
                    Fixtures.worstError(
                        chunks(actual, program.vocabulary(), sizes),
                        chunks(expected, program.vocabulary(), sizes)))
                .isLessThan(0.04);
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest> everyRowOfEveryWidthOfBatchMatchesTheCpu() {
    return onEachDevice(
        List.of("BF16", "Q4_K_M"),
        (device, format) -> {
          assumeTrue(fillsPages(), "skipped: too long for an emulator");
          Program program = program(format);
          Settings settings = Fixtures.quiet().withContext(1024).withThreads(2).withParallel(270);
          var cpu = new CpuBackend();
          try (Runner reference = cpu.load(program, cpu.devices().getFirst(), settings);
              Runner runner = backend().load(program, device, settings)) {
            List<float[]> expected = allRows(reference, program, 270);
            for (int rows = 5; rows <= 270; rows += rows < 133 ? 8 : 137)
              assertThat(
                      Fixtures.worstError(
                          allRows(runner, program, rows), expected.subList(0, rows)))
                  .as("%d rows", rows)
                  .isLessThan(0.04);
          }
        });
  }

  private static List<float[]> allRows(Runner runner, Program program, int rows) {
    var batch = new Batch(runner.capacity());
    int[] pages = {4, 3, 2, 1, 0};
    for (int at = 0; at < rows; at++) batch.add(LONG_TEXT[at], at, pages, true);
    runner.run(batch);
    return Runs.outputs(runner, batch, program);
  }

  @TestFactory
  public Stream<DynamicTest> aHeadIsTheDefaultButMakesNoGuessForARepeatableAnswer() {
    return onEachDevice(
        List.of(WeightFormat.F16),
        (device, format) -> {
          assumeTrue(fillsPages(), "skipped: too long for an emulator");
          HeadOracle.checkDefaults(
              () ->
                  Fixtures.rounded(Checkpoint.open(Fixtures.DRAFTS.resolve("qwen35.gguf")), format),
              Fixtures.quiet().withDevice(device.name()).withPrefixDiskMb(0));
        });
  }

  @TestFactory
  public Stream<DynamicTest> anEngineSlidesThroughALongTextAsOnTheCpu() {
    return onEachDevice(
        List.of(100, 2500),
        (device, step) -> {
          assumeTrue(fillsPages(), "skipped: too long for an emulator");
          int[] text = new SplittableRandom(1).ints(5000, 0, 60).toArray();
          var logits = new ArrayList<List<float[]>>();
          for (String name : List.of(device.name(), "cpu")) {
            try (var engine =
                new Engine(
                    Fixtures.rounded(Windows.gemma3(150), WeightFormat.F16),
                    Fixtures.quiet().withDevice(name).withThreads(2))) {
              var sequence = new Sequence();
              var rows = new ArrayList<float[]>();
              for (int end = step; end <= text.length; end += step)
                engine.evaluate(
                    sequence, text, end, end - 2, () -> false, row -> rows.add(row.clone()));
              logits.add(rows);
            }
          }
          assertThat(Fixtures.worstError(logits.getFirst(), logits.getLast())).isLessThan(0.04);
        });
  }

  @TestFactory
  public Stream<DynamicTest> gemmaAtItsFullContextTakesAQuarterOfTheMemoryAtMost() {
    return onEachDevice(
        List.of(32768),
        (device, context) -> {
          assumeTrue(fillsPages(), "skipped: too long for an emulator");
          Program program = Windows.withTheCacheOfGemma3();
          try (Runner runner =
              backend().load(program, device, Fixtures.quiet().withContext(context))) {
            Windows.fill(runner, program);
            long whole = context / Batch.PAGE * runner.pageBytes();
            assertThat(runner.cacheBytes()).isBetween(whole / 7, whole / 4);
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest> everyRunGivesTheSameBits() {
    return onEachDevice(
        List.of("BF16", "Q4_G64"),
        (device, format) -> {
          Program program = program(format);
          try (Runner runner =
              backend().load(program, device, Fixtures.quiet().withContext(1024))) {
            Object[] first =
                chunks(runner, program.vocabulary(), Math.min(200, chunkSizes()[0]), 1, 1, 3, 1)
                    .toArray();
            for (int run = 1; run < repeats(); run++)
              assertThat(
                      Arrays.deepEquals(
                          chunks(
                                  runner,
                                  program.vocabulary(),
                                  Math.min(200, chunkSizes()[0]),
                                  1,
                                  1,
                                  3,
                                  1)
                              .toArray(),
                          first))
                  .isTrue();
          }
        });
  }

  @TestFactory
  public Stream<DynamicTest> theDeviceChoosesTheTokenThatTheHostWould() {
    List<Choice> choices =
        List.of(
            new Choice(0, 0, 1, 0, 1),
            new Choice(0.6f, 20, 0.95f, 0, 2),
            new Choice(1.5f, 64, 0.5f, 0.3f, 3));
    return onEachDevice(
        List.of(1, 3, 20),
        (device, rows) -> {
          Program program = program("Q4_G64");
          try (Runner runner =
              backend().load(program, device, Fixtures.quiet().withContext(1024))) {
            var batch = new Batch(runner.capacity());
            float[] logits = new float[program.vocabulary()];
            int[] pages = {0};
            for (int done = 0; done < Math.min(60, length()); done += rows) {
              batch.reset(() -> false);
              for (int at = done; at < done + rows; at++) {
                batch.add(LONG_TEXT[at], at, pages, true);
                batch.choose(Draw.of(choices.get(at % 3)));
              }
              runner.run(batch);
              for (int i = 0; i < rows; i++) {
                runner.logits(i, logits);
                assertThat(runner.token(i))
                    .isEqualTo(
                        new Sampler().pick(logits, choices.get((done + i) % 3), done + i + 1));
              }
            }
          }
        });
  }
}
