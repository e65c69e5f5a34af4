package dev.adder.backend.reference;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Textbook attention, one row at a time, over keys and values kept in FP32. */
final class ReferenceAttention {
  private record Place(int slot, int page, int offset) {}

  private record Entry(float[][] keys, float[] values) {}

  private final Map<Place, Entry> cache = new HashMap<>();

  float[] attend(
      Step.Attention step,
      float[] queries,
      float[] keys,
      float[] values,
      int position,
      int[] pages) {
    Heads heads = step.heads();
    cache.put(
        place(step, pages, position),
        new Entry(prepare(step, keys, step.keyNorm(), position), values));
    List<Entry> seen =
        IntStream.rangeClosed(Math.max(0, position - heads.window() + 1), position)
            .mapToObj(at -> requireNonNull(cache.get(place(step, pages, at))))
            .toList();
    float[][] prepared = prepare(step, queries, step.queryNorm(), position);
    float[] output = new float[queries.length];
    for (int head = 0; head < heads.queries(); head++) {
      int shared = head / heads.group();
      double[] weights = new double[seen.size()];
      for (int i = 0; i < weights.length; i++) {
        float[] key = seen.get(i).keys[shared];
        for (int d = 0; d < heads.size(); d++)
          weights[i] += (double) prepared[head][d] * key[d] * heads.scale();
      }
      softmax(weights);
      for (int d = 0; d < heads.size(); d++) {
        double sum = 0;
        for (int i = 0; i < weights.length; i++)
          sum += weights[i] * seen.get(i).values[shared * heads.size() + d];
        output[head * heads.size() + d] = (float) sum;
      }
    }
    return output;
  }

  private static Place place(Step.Attention step, int[] pages, int position) {
    return new Place(step.slot(), pages[position / Batch.PAGE], position % Batch.PAGE);
  }

  private static void softmax(double[] scores) {
    double peak = Arrays.stream(scores).max().orElseThrow();
    Arrays.setAll(scores, i -> Math.exp(scores[i] - peak));
    double total = Arrays.stream(scores).sum();
    Arrays.setAll(scores, i -> scores[i] / total);
  }

  private static float[][] prepare(
      Step.Attention step, float[] row, @Nullable Norm norm, int position) {
    int size = step.heads().size();
    float[][] heads = new float[row.length / size][];
    for (int head = 0; head < heads.length; head++) {
      heads[head] =
          ReferenceRunner.normalise(Arrays.copyOfRange(row, head * size, (head + 1) * size), norm);
      if (step.rotary() != null) rotate(heads[head], step.rotary(), position);
    }
    return heads;
  }

  private static void rotate(float[] head, Rotary rotary, int position) {
    int pairs = rotary.pairs();
    float[] turns = new float[2 * pairs];
    rotary.turns(position, turns);
    for (int i = 0; i < pairs; i++) {
      int first = rotary.interleaved() ? 2 * i : i;
      int second = first + (rotary.interleaved() ? 1 : pairs);
      float a = head[first];
      head[first] = a * turns[i] - head[second] * turns[pairs + i];
      head[second] = head[second] * turns[i] + a * turns[pairs + i];
    }
  }
}
