package dev.adder.quantise;

import dev.adder.Listener;
import dev.adder.Settings;
import dev.adder.backend.Batch;
import dev.adder.backend.InputWatcher;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.io.Parallel;
import dev.adder.io.TextFile;
import dev.adder.program.Program;
import dev.adder.text.Text;
import dev.adder.text.Tokenizer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Runs a model and its variants on text, on the CPU, in little memory whatever the model's size.
 */
final class Trials {
  static final int WINDOW = 512;
  private static final int SCORED = 256;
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
    int[] start = tokenizer == null ? new int[0] : tokenizer.encode(Text.EMPTY, true);
    int[] tokens =
        tokenizer == null
            ? text.chars().map(c -> c % program.vocabulary()).toArray()
            : IntStream.of(tokenizer.encode(Text.foreign(text), false))
                .filter(id -> id < program.vocabulary())
                .toArray();
    int length = Math.min(longest, program.maxPositions());
    var windows = new ArrayList<int[]>();
    for (int at = 0; at < tokens.length; at += Math.max(1, length - start.length))
      windows.add(
          IntStream.concat(
                  IntStream.of(start).filter(id -> id < program.vocabulary()),
                  Arrays.stream(tokens, at, tokens.length))
              .limit(length)
              .toArray());
    return windows;
  }

  /** Compares a rounded model with its source on the built-in text that no calibration uses. */
  Quality measure(String rounding, Program source, Program rounded) {
    List<int[]> windows = windows(builtIn("evaluation.txt"), source, SCORED);
    int count =
        Math.clamp(
            (long) (MEASURING_WORK / SCORED / source.work()),
            Math.min(1, windows.size()),
            Math.min(2, windows.size()));
    var divergence = new Divergence();
    for (int i = 0; i < count; i++) {
      listener().working("measuring", i, count);
      compare(logits(source, windows.get(i)), rounded, windows.get(i), divergence);
    }
    listener().working("measuring", count, count);
    return new Quality(
        rounding,
        divergence.klMean(),
        divergence.top1Agreement(),
        windows.stream().limit(count).mapToInt(window -> window.length).sum(),
        readsText());
  }

  /** Returns the logits of a window's last positions. */
  float[][] logits(Program program, int[] window) {
    float[][] logits = new float[Math.min(SCORED, window.length)][program.vocabulary()];
    run(program, window, InputWatcher.NONE, (runner, i) -> runner.logits(i, logits[i]));
    return logits;
  }

  void compare(float[][] reference, Program program, int[] window, Divergence divergence) {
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

  private void run(
      Program program, int[] window, InputWatcher watcher, ObjIntConsumer<Runner> output) {
    try (Runner runner =
        new CpuBackend()
            .stream(program, settings, window.length, Math.min(SCORED, window.length), watcher)) {
      var batch = new Batch(runner.capacity());
      int[] pages = IntStream.range(0, Math.ceilDiv(window.length, Batch.PAGE)).toArray();
      for (int at = 0; at < window.length; at++)
        batch.add(window[at], at, pages, at >= window.length - SCORED);
      batch.keep(0);
      runner.run(batch);
      Parallel.forEach(threads(), batch.outputs(), i -> output.accept(runner, i));
    }
  }
}
