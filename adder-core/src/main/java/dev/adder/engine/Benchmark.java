package dev.adder.engine;

import dev.adder.backend.Choice;
import dev.adder.job.JobOutput;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;
import java.util.stream.Stream;

/**
 * Times an engine as llama-bench does: random tokens, after a warm-up, with no tokenising.
 *
 * @param depth how many tokens are already in the context
 * @param sample whether each token is drawn from the logits and fed back, as in a real answer
 */
public record Benchmark(Engine engine, int depth, boolean sample) {
  private static final int WARM_UP_TOKENS = 16;
  private static final int MOST_WARMED = 9;
  private static final Duration WARM_UP = Duration.ofMillis(500);
  private static final Duration WARM_UP_TOGETHER = Duration.ofSeconds(3);
  private static final Choice USUAL = new Choice(0.6f, 20, 0.95f, 0, 1);

  /** Returns each repeat's speed, in tokens a second, for a prompt in one call. */
  public List<Double> prefill(Sequence sequence, int length, int repeats) {
    return measure(
        sequence,
        length,
        length,
        repeats,
        (tokens, end) -> engine.evaluate(sequence, tokens, end, end - 1, () -> false, _ -> {}));
  }

  /** Returns each repeat's speed for tokens that come one at a time. */
  public List<Double> decode(Sequence sequence, int length, int repeats) {
    return measure(
        sequence,
        length,
        Math.min(length, WARM_UP_TOKENS),
        repeats,
        (tokens, end) -> {
          for (int count = depth + 1; count <= end; count++) {
            if (sample) tokens[count] = engine.next(sequence, tokens, count, USUAL, () -> false);
            else engine.evaluate(sequence, tokens, count, count - 1, () -> false, _ -> {});
          }
        });
  }

  /**
   * Decodes each number of answers together until the JIT has seen all those paths, as it soon has
   * in a server. Kernels are compiled in the first turn, so its time does not count.
   */
  public void warmUpTogether(List<Integer> sequences, int length) {
    // More would take as many launches, and leave the JIT less time.
    List<Integer> counts =
        sequences.stream().map(count -> Math.min(count, MOST_WARMED)).distinct().toList();
    Runnable turn = () -> counts.forEach(count -> decodeTogether(count, length, 0));
    turn.run();
    for (long began = System.nanoTime(); System.nanoTime() - began < WARM_UP_TOGETHER.toNanos(); )
      turn.run();
  }

  /** Returns each repeat's total speed for answers that are sampled together, as a server's are. */
  public List<Double> decodeTogether(int sequences, int length, int repeats) {
    var random = new SplittableRandom(1);
    List<Sequence> kept = Stream.generate(Sequence::new).limit(sequences).toList();
    List<int[]> prompts = kept.stream().map(_ -> tokens(random, depth + 1L)).toList();
    var speeds = new ArrayList<Double>();
    for (int repeat = -1; repeat < repeats && length > 0; repeat++) {
      for (int i = 0; i < sequences; i++) rewind(kept.get(i), prompts.get(i));
      if (repeat == 0) forgetWarmUp();
      long began = System.nanoTime();
      int tokens = repeat < 0 ? Math.min(length, WARM_UP_TOKENS) : length;
      var jobs =
          new ArrayList<>(
              engine.start(
                  prompts.stream()
                      .map(prompt -> Task.plain(prompt, tokens, USUAL, Penalties.NONE))
                      .toList(),
                  kept));
      while (!jobs.isEmpty()) jobs.removeIf(Benchmark::hasEnded);
      if (repeat >= 0) speeds.add(1e9 * sequences * length / (System.nanoTime() - began));
    }
    kept.forEach(engine::release);
    return speeds;
  }

  private static boolean hasEnded(Job job) {
    return switch (job.next(() -> false)) {
      case JobOutput.Token _ -> false;
      case JobOutput.End _ -> true;
      case JobOutput.Pooled _ -> throw new IllegalStateException("An answer gave a vector");
      case JobOutput.Failure failure -> throw failure.unchecked();
    };
  }

  private int[] tokens(SplittableRandom random, long count) {
    return random.ints(count, 0, engine.program().vocabulary()).toArray();
  }

  // This also forgets the last repeat's tokens, which would otherwise be reused.
  private void rewind(Sequence sequence, int[] tokens) {
    engine.evaluate(sequence, tokens, depth, depth, () -> false, _ -> {});
  }

  private void forgetWarmUp() {
    engine.takeProfile();
    engine.takeHitRate();
  }

  private List<Double> measure(
      Sequence sequence, int length, int warmUp, int repeats, BiConsumer<int[], Integer> work) {
    var speeds = new ArrayList<Double>();
    int[] tokens = tokens(new SplittableRandom(1), depth + length + 1L);
    // Work that takes milliseconds is repeated until the JIT has seen it, as it soon has in a
    // server.
    for (long began = System.nanoTime();
        length > 0 && System.nanoTime() - began < WARM_UP.toNanos(); ) {
      rewind(sequence, tokens);
      work.accept(tokens, depth + warmUp);
    }
    for (int repeat = 0; repeat < repeats && length > 0; repeat++) {
      rewind(sequence, tokens);
      if (repeat == 0) forgetWarmUp();
      long began = System.nanoTime();
      work.accept(tokens, depth + length);
      speeds.add(length * 1e9 / (System.nanoTime() - began));
    }
    return speeds;
  }
}
