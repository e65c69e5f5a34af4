package dev.adder.backend.reference;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.CacheRounding;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.WeightFormat;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Attention, one row at a time, over keys and values kept in FP32. */
final class ReferenceAttention {
  private record Place(int slot, int page, int offset) {}

  private record Entry(float[][] keys, float[][] values) {}

  private final Map<Place, Entry> cache = new HashMap<>();
  private final Arithmetic arithmetic;

  private final @Nullable WeightFormat rounding;

  ReferenceAttention(Arithmetic arithmetic, @Nullable WeightFormat rounding) {
    this.rounding = rounding;
    this.arithmetic = arithmetic;
  }

  void appendKv(Step.Attention step, float[] keys, float[] values, Batch batch, int row) {
    cache.put(
        place(step, batch.pages(row), batch.position(row)),
        new Entry(
            rounded(prepare(step, keys, step.keyNorm(), batch, row)),
            rounded(
                Stream.of(split(values, step.heads().size()))
                    .map(head -> arithmetic.normalise(head, step.valueNorm()))
                    .toArray(float[][]::new))));
  }

  float[] attend(Step.Attention step, float[] queries, Batch batch, int row) {
    Heads heads = step.heads();
    int position = batch.position(row);
    int[] pages = batch.pages(row);
    int end = heads.endSeen(position, batch.horizon(row, heads));
    int reach = step.biasReach();
    float[] biases =
        step.distanceBias() == null ? new float[heads.queries()] : step.distanceBias().values();
    List<Entry> seen =
        IntStream.range(0, end)
            .mapToObj(at -> requireNonNull(cache.get(place(step, pages, at))))
            .toList();
    float[][] prepared = prepare(step, queries, step.queryNorm(), batch, row);
    float[] output = new float[queries.length];
    float[] sinks = step.sinks() == null ? null : step.sinks().values();
    for (int head = 0; head < heads.queries(); head++) {
      int shared = head / heads.group();
      int middle = head * (2 * reach + 1) + reach;
      float[] attended =
          arithmetic.attend(
              prepared[head],
              heads,
              position,
              end,
              at -> biases[middle + Math.clamp(at - position, -reach, reach)],
              sinks == null ? Float.NEGATIVE_INFINITY : sinks[head],
              (at, d) -> seen.get(at).keys[shared][d],
              (at, d) -> seen.get(at).values[shared][d]);
      System.arraycopy(attended, 0, output, head * heads.size(), heads.size());
    }
    return output;
  }

  float[] attendAcross(Step.CrossAttention step, float[] queries, int[] pages) {
    Heads heads = step.heads();
    List<Entry> seen =
        IntStream.range(step.from(), step.from() + step.length())
            .mapToObj(
                at ->
                    requireNonNull(
                        cache.get(new Place(step.slot(), pages[at / Batch.PAGE], at % Batch.PAGE))))
            .toList();
    float[][] own = split(queries, heads.size());
    float[] output = new float[queries.length];
    for (int head = 0; head < own.length; head++) {
      int shared = head / heads.group();
      float[] attended =
          arithmetic.attend(
              own[head],
              heads,
              0,
              step.length(),
              _ -> 0,
              Float.NEGATIVE_INFINITY,
              (at, d) -> seen.get(at).keys[shared][d],
              (at, d) -> seen.get(at).values[shared][d]);
      System.arraycopy(attended, 0, output, head * heads.size(), heads.size());
    }
    return output;
  }

  private float[][] rounded(float[][] heads) {
    for (int i = 0; rounding != null && i < heads.length; i++)
      heads[i] = CacheRounding.of(rounding, heads[i]).values(heads[i].length);
    return heads;
  }

  private static float[][] split(float[] row, int size) {
    return IntStream.range(0, row.length / size)
        .mapToObj(head -> Arrays.copyOfRange(row, head * size, (head + 1) * size))
        .toArray(float[][]::new);
  }

  private static Place place(Step.Attention step, int[] pages, int position) {
    return new Place(step.slot(), pages[position / Batch.PAGE], position % Batch.PAGE);
  }

  private float[][] prepare(
      Step.Attention step, float[] values, @Nullable Norm norm, Batch batch, int row) {
    float[][] heads = split(values, step.heads().size());
    Rotary rotary = step.rotary();
    float[] turns = new float[rotary == null ? 0 : 2 * rotary.pairs()];
    if (rotary != null) batch.turns(row, rotary, turns);
    for (int head = 0; head < heads.length; head++) {
      heads[head] = arithmetic.normalise(heads[head], norm);
      if (rotary != null) arithmetic.rotate(heads[head], rotary, turns);
    }
    return heads;
  }
}
