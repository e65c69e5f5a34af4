package dev.adder.speech;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Finds when each token is spoken, by warping time along the places that some heads attend to. */
final class Alignment extends Pass {
  private static final int MEDIAN_OF = 7;

  private final int opening;
  // For each position, each head's query.
  private final List<float[][]> queries = new ArrayList<>();

  Alignment(List<Integer> task, List<Integer> text, WhisperTokens names) {
    super(
        Stream.of(task, List.of(names.noTimestamps), text, List.of(names.end))
            .flatMap(List::stream)
            .toList());
    opening = task.size();
  }

  @Override
  boolean wantsQueries() {
    return true;
  }

  @Override
  boolean wantsLogits(int position) {
    return true;
  }

  @Override
  void take(int position, float[] logits, Supplier<float[][]> own) {
    queries.add(own.get());
  }

  /**
   * Returns the row of sound at which each token starts, and then the one at which the last ends.
   * Keys are by head and dimension.
   */
  int[] starts(float[][][] keys, float scale, int rows) {
    float[][] affinity = new float[queries.size() - opening - 1][rows];
    for (int head = 0; head < keys.length; head++) {
      float[][] weights = new float[queries.size()][];
      for (int position = 0; position < weights.length; position++)
        weights[position] = attention(queries.get(position)[head], keys[head], scale, rows);
      standardise(weights);
      for (int i = 0; i < affinity.length; i++) addMedians(weights[opening + i], affinity[i]);
    }
    return warp(affinity);
  }

  private static float[] attention(float[] query, float[][] keys, float scale, int rows) {
    float[] scores = new float[rows];
    for (int d = 0; d < query.length; d++) {
      float factor = scale * query[d];
      float[] along = keys[d];
      for (int row = 0; row < rows; row++) scores[row] += factor * along[row];
    }
    float peak = Float.NEGATIVE_INFINITY;
    for (float score : scores) peak = Math.max(peak, score);
    float total = 0;
    for (int row = 0; row < rows; row++) {
      scores[row] = (float) Math.exp(scores[row] - peak);
      total += scores[row];
    }
    for (int row = 0; row < rows; row++) scores[row] /= total;
    return scores;
  }

  private static void standardise(float[][] weights) {
    for (int row = 0; row < weights[0].length; row++) {
      double sum = 0;
      double squares = 0;
      for (float[] token : weights) {
        sum += token[row];
        squares += (double) token[row] * token[row];
      }
      double mean = sum / weights.length;
      double deviation = Math.sqrt(Math.max(squares / weights.length - mean * mean, 1e-60));
      for (float[] token : weights) token[row] = (float) ((token[row] - mean) / deviation);
    }
  }

  private static void addMedians(float[] values, float[] sums) {
    float[] near = new float[MEDIAN_OF];
    int last = values.length - 1;
    for (int row = 0; row <= last; row++) {
      for (int i = 0; i < MEDIAN_OF; i++)
        near[i] = values[Math.max(0, last - Math.abs(last - Math.abs(row + i - MEDIAN_OF / 2)))];
      Arrays.sort(near);
      sums[row] += near[MEDIAN_OF / 2];
    }
  }

  // Follows the path from corner to corner that gathers the most, and never goes back.
  private static int[] warp(float[][] affinity) {
    int rows = affinity[0].length;
    float[][] best = new float[affinity.length + 1][rows + 1];
    for (float[] line : best) Arrays.fill(line, Float.NEGATIVE_INFINITY);
    best[0][0] = 0;
    for (int token = 0; token < affinity.length; token++) {
      for (int row = 0; row < rows; row++)
        best[token + 1][row + 1] =
            affinity[token][row]
                + Math.max(best[token][row], Math.max(best[token][row + 1], best[token + 1][row]));
    }
    int[] starts = new int[affinity.length];
    for (int token = affinity.length - 1, row = rows - 1; token >= 0 && row >= 0; ) {
      starts[token] = row;
      float both = best[token][row];
      float earlierToken = best[token][row + 1];
      float earlierRow = best[token + 1][row];
      if (both > earlierToken && both > earlierRow) {
        token--;
        row--;
      } else if (earlierToken > earlierRow) token--;
      else row--;
    }
    return starts;
  }
}
