package dev.adder.quantise;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.Listener;
import dev.adder.Settings;
import dev.adder.backend.Batch;
import dev.adder.backend.Head;
import dev.adder.backend.InputWatcher;
import dev.adder.backend.Pooler;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.io.Parallel;
import dev.adder.io.TextFile;
import dev.adder.program.Output;
import dev.adder.program.Program;
import dev.adder.program.Readout;
import dev.adder.tensor.Similarity;
import dev.adder.text.Text;
import dev.adder.text.Tokenizer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Optional;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Runs a model and its variants on text, on the CPU, in little memory whatever the model's size.
 */
final class Trials {
  static final int WINDOW = 512;
  private static final int SCORED = 256;
  private static final int POOLED = 64;
  // A large model is measured on fewer tokens.
  private static final double MEASURING_WORK = 1e12;

  private final Settings settings;
  private final @Nullable Tokenizer tokenizer;

  Trials(Settings given, @Nullable Tokenizer tokenizer) {
    this.tokenizer = tokenizer;
    // The user's limits on memory and time are meant for the result.
    Settings own =
        Settings.defaults()
            .withThreads(CpuBackend.threads(given))
            .withTimeout(Duration.ofDays(1))
            .withListener(given.listener());
    settings =
        given.reserveMb().isPresent() ? own.withReserveMb(given.reserveMb().getAsLong()) : own;
  }

  static String builtIn(String name) {
    return TextFile.resource(Trials.class, name);
  }

  int threads() {
    return CpuBackend.threads(settings);
  }

  Listener listener() {
    return settings.listener();
  }

  boolean readsText() {
    return tokenizer != null;
  }

  /** Cuts text into windows that each start as the model's prompts do. */
  List<int[]> windows(String text, Program program, int longest) {
    int vocabulary = program.embeddedTokens();
    int[] start = tokenizer == null ? new int[0] : tokenizer.opening();
    int[] end = tokenizer == null || program.givesLogits() ? new int[0] : tokenizer.closing();
    int[] tokens =
        tokenizer == null
            ? text.chars().map(c -> c % vocabulary).toArray()
            : IntStream.of(tokenizer.encode(Text.foreign(text), false))
                .filter(id -> id < vocabulary)
                .toArray();
    int length = Math.min(longest, program.maxPositions());
    int room = Math.max(1, length - start.length - end.length);
    var windows = new ArrayList<int[]>();
    for (int at = 0; at < tokens.length; at += room)
      windows.add(
          Stream.of(start, Arrays.copyOfRange(tokens, at, Math.min(tokens.length, at + room)), end)
              .flatMapToInt(IntStream::of)
              .filter(id -> id < vocabulary)
              .limit(length)
              .toArray());
    return windows;
  }

  /** Compares a rounded model with its source on the built-in text that no calibration uses. */
  Quality measure(String rounding, Program source, Program rounded) {
    int length = source.givesLogits() ? SCORED : POOLED;
    List<int[]> all = windows(builtIn("evaluation.txt"), source, length);
    List<int[]> windows =
        all.stream()
            .limit(
                Math.clamp(
                    (long) (MEASURING_WORK / length / source.work()), 1, 2 * SCORED / length))
            .toList();
    var divergence = new Divergence();
    var errors = new DoubleSummaryStatistics();
    Optional<Head> head = source.readout().map(Head::new);
    boolean scores = source.readout().filter(Readout::scores).isPresent();
    for (int i = 0; i < windows.size(); i++) {
      listener().working("measuring", i, windows.size());
      float[][] reference = outputs(source, windows.get(i));
      if (head.isEmpty()) {
        compare(reference, rounded, windows.get(i), divergence);
        continue;
      }
      float[] before = head.get().apply(reference[0]);
      float[] after = head.get().apply(outputs(rounded, windows.get(i))[0]);
      errors.accept(scores ? Math.abs(after[0] - before[0]) : Similarity.cosine(before, after));
    }
    listener().working("measuring", windows.size(), windows.size());
    Loss loss =
        head.isEmpty()
            ? new Loss.OfPredictions(divergence.klMean(), divergence.top1Agreement())
            : scores
                ? new Loss.OfScores(errors.getAverage())
                : new Loss.OfVectors(errors.getAverage());
    return new Quality(
        rounding, loss, windows.stream().mapToInt(window -> window.length).sum(), readsText());
  }

  /**
   * Returns how far a program's outputs are from some others: by KL divergence, or one less their
   * cosine.
   */
  double distance(float[][] reference, Program program, int[] window) {
    if (!program.givesLogits())
      return Math.max(0, 1 - Similarity.cosine(reference[0], outputs(program, window)[0]));
    var divergence = new Divergence();
    compare(reference, program, window, divergence);
    return divergence.klMean();
  }

  /** Returns the logits of a window's last positions, or the one vector that it is pooled into. */
  float[][] outputs(Program program, int[] window) {
    if (program.outputs().getFirst() instanceof Output.Pooled output) {
      var pooler = new Pooler(output, 0, window.length);
      pooler.add(
          run(program, window, InputWatcher.NONE, (_, _) -> {}).getFirst(), 0, 0, window.length);
      return new float[][] {pooler.vector()};
    }
    float[][] logits = new float[Math.min(SCORED, window.length)][program.vocabulary()];
    run(program, window, InputWatcher.NONE, (runner, i) -> runner.logits(i, logits[i]));
    return logits;
  }

  private void compare(float[][] reference, Program program, int[] window, Divergence divergence) {
    ThreadLocal<float[]> rows = ThreadLocal.withInitial(() -> new float[program.vocabulary()]);
    run(
        program,
        window,
        InputWatcher.NONE,
        (runner, i) -> {
          float[] logits = rows.get();
          runner.logits(i, logits);
          divergence.add(reference[i], logits);
        });
  }

  void watch(Program program, int[] window, InputWatcher watcher) {
    run(program, window, watcher, (_, _) -> {});
  }

  // Returns any rows that the program gives.
  private List<MemorySegment> run(
      Program program, int[] window, InputWatcher watcher, ObjIntConsumer<Runner> output) {
    try (Runner runner =
        new CpuBackend()
            .stream(program, settings, window.length, Math.min(SCORED, window.length), watcher)) {
      var batch = new Batch(runner.capacity());
      int[] pages = IntStream.range(0, Math.ceilDiv(window.length, Batch.PAGE)).toArray();
      for (int at = 0; at < window.length; at++)
        batch.add(window[at], at, pages, program.givesLogits() && at >= window.length - SCORED);
      batch.keep(0);
      batch.exchange(
          List.of(),
          program.outputRows().stream()
              .map(buffer -> Arena.ofAuto().allocate(JAVA_FLOAT, window.length * buffer.size()))
              .toList());
      runner.run(batch);
      Parallel.forEach(threads(), batch.outputs(), i -> output.accept(runner, i));
      return batch.results();
    }
  }
}
