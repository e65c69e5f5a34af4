package dev.adder.engine;

import dev.adder.backend.Choice;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;

/**
 * Times an engine as llama-bench does: random tokens, after a warm-up, with no tokenising.
 *
 * @param depth how many tokens are already in the context
 * @param sample whether each token is drawn from the logits and fed back, as in a real answer
 */
public record Benchmark(Engine engine, int depth, boolean sample) {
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
        Math.min(length, 16),
        repeats,
        (tokens, end) -> {
          for (int count = depth + 1; count <= end; count++) {
            if (sample) tokens[count] = engine.next(sequence, tokens, count, USUAL, () -> false);
            else engine.evaluate(sequence, tokens, count, count - 1, () -> false, _ -> {});
          }
        });
  }

  private List<Double> measure(
      Sequence sequence, int length, int warmUp, int repeats, BiConsumer<int[], Integer> work) {
    var speeds = new ArrayList<Double>();
    int[] tokens =
        new SplittableRandom(1)
            .ints(depth + length + 1L, 0, engine.program().vocabulary())
            .toArray();
    for (int repeat = -1; repeat < repeats && length > 0; repeat++) {
      // This also forgets the last repeat's tokens, which would otherwise be reused.
      engine.evaluate(sequence, tokens, depth, depth, () -> false, _ -> {});
      if (repeat == 0) {
        engine.takeProfile();
        engine.takeHitRate();
      }
      long began = System.nanoTime();
      work.accept(tokens, depth + (repeat < 0 ? warmUp : length));
      if (repeat >= 0) speeds.add(length * 1e9 / (System.nanoTime() - began));
    }
    return speeds;
  }
}
