package dev.adder.quantise;

import dev.adder.quantise.Group.Grid;
import dev.adder.tensor.BlockLayout;
import dev.adder.tensor.Halves;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Chooses the scales of one block of many rows, as its format can store them, and writes them. */
final class BlockScales {
  // A group that matters this much more than most gets its scale exactly, or a wider search.
  private static final int OUTSTANDING = 3;
  private static final int FEWEST_UNITS = 4;

  private final BlockLayout layout;
  private final int[][] bytes;
  private final int rows;
  private final boolean biased;

  /** Takes the block's zeroed bytes, as {@code bytes[byte][row]}. */
  BlockScales(BlockLayout layout, int[][] bytes) {
    this.layout = layout;
    this.bytes = bytes;
    rows = bytes[0].length;
    biased = layout.biasAt() >= 0;
  }

  /** Returns each group's grid. */
  List<Grid> choose(List<Group> groups) {
    List<Grid> ideal = groups.stream().map(group -> group.search(biased)).toList();
    if (layout.subScales().isEmpty()) return List.of(plain(groups.getFirst(), ideal.getFirst()));
    BlockLayout.Code sub = layout.subScales().getFirst();
    int lowest = -sub.offset();
    int highest = sub.count() - 1 - sub.offset();
    double[] weights = groups.stream().mapToDouble(Group::weight).toArray();
    int weightiest =
        IntStream.range(0, weights.length)
            .reduce((a, b) -> weights[b] > weights[a] ? b : a)
            .orElseThrow();
    double outstanding =
        OUTSTANDING * Arrays.stream(weights).sorted().toArray()[weights.length / 2];
    Grid exact = weights[weightiest] > outstanding ? ideal.get(weightiest) : new Grid(rows);
    float[] scaleUnits =
        storeHalves(
            layout.scaleAt(),
            dividing(exact.scale(), units(ideal, Grid::scale, lowest < 0 ? lowest : highest)));
    float[] biasUnits =
        biased
            ? storeHalves(
                layout.biasAt(), dividing(exact.bias(), units(ideal, Grid::bias, -highest)))
            : new float[rows];
    var grids = new ArrayList<Grid>();
    for (int g = 0; g < groups.size(); g++) {
      Group group = groups.get(g);
      int part = g * layout.subScales().size() / groups.size();
      float[] biases = multiples(ideal.get(g).bias(), biasUnits, -highest, 0, 0);
      float[] wanted = ideal.get(g).scale();
      int reach = weights[g] > outstanding ? 6 : 1;
      float[] scales =
          cheapest(
              reach,
              step -> multiples(wanted, scaleUnits, lowest, highest, step),
              counts -> group.cost(new Grid(times(counts, scaleUnits), times(biases, biasUnits))));
      Lanes.store(layout.subScales().get(part), scales, bytes);
      var grid = new Grid(times(scales, scaleUnits), new float[rows]);
      if (biased) {
        float[] wantedBias = ideal.get(g).bias();
        float[] chosen =
            cheapest(
                reach,
                step -> multiples(wantedBias, biasUnits, -highest, 0, step),
                counts -> group.cost(new Grid(grid.scale(), times(counts, biasUnits))));
        for (int i = 0; i < rows; i++) {
          grid.bias()[i] = chosen[i] * biasUnits[i];
          chosen[i] = -chosen[i];
        }
        Lanes.store(layout.subBiases().get(part), chosen, bytes);
      }
      grids.add(grid);
    }
    return grids;
  }

  private Grid plain(Group group, Grid ideal) {
    float[] bias = biased ? storeHalves(layout.biasAt(), ideal.bias()) : ideal.bias();
    if (layout.scaleType() == BlockLayout.ScaleType.F16 || group.levels().count <= 16)
      return new Grid(storeHalves(layout.scaleAt(), ideal.scale()), bias);
    // With many levels, BF16 is too coarse for the nearest scale to be the best.
    float[] scale =
        cheapest(
            1,
            step -> {
              float[] near = new float[rows];
              for (int i = 0; i < rows; i++)
                near[i] = Halves.fromBf16(Halves.toBf16(ideal.scale()[i] * (1 + step / 192f)));
              return near;
            },
            near -> group.cost(new Grid(near, bias)));
    return new Grid(storeHalves(layout.scaleAt(), scale), bias);
  }

  // For each row, the best of the nearest choice (0) and its neighbours within reach.
  private float[] cheapest(int reach, IntFunction<float[]> choice, UnaryOperator<float[]> cost) {
    float[] best = choice.apply(0);
    float[] least = cost.apply(best);
    for (int step = -reach; step <= reach; step += step == -1 ? 2 : 1) {
      float[] other = choice.apply(step);
      float[] costs = cost.apply(other);
      for (int i = 0; i < rows; i++) {
        if (costs[i] < least[i]) {
          least[i] = costs[i];
          best[i] = other[i];
        }
      }
    }
    return best;
  }

  // The unit that makes the largest of the groups' values a given count.
  private float[] units(List<Grid> grids, Function<Grid, float[]> part, int count) {
    float[] units = new float[rows];
    for (Grid grid : grids) {
      float[] values = part.apply(grid);
      for (int i = 0; i < rows; i++) {
        if (Math.abs(values[i] / count) > Math.abs(units[i])) units[i] = values[i] / count;
      }
    }
    return units;
  }

  // Widens each unit a little, so that a value is a whole number of them.
  private float[] dividing(float[] values, float[] units) {
    for (int i = 0; i < rows; i++) {
      int count = (int) (values[i] / units[i]);
      if (Math.abs(count) >= FEWEST_UNITS) units[i] = values[i] / count;
    }
    return units;
  }

  private float[] multiples(float[] values, float[] units, int lowest, int highest, int step) {
    float[] counts = Lanes.inverses(units);
    for (int i = 0; i < rows; i++)
      counts[i] = Math.clamp((long) Math.round(values[i] * counts[i]) + step, lowest, highest);
    return counts;
  }

  private float[] times(float[] counts, float[] units) {
    float[] values = new float[rows];
    for (int i = 0; i < rows; i++) values[i] = counts[i] * units[i];
    return values;
  }

  // Returns the values as they are stored.
  private float[] storeHalves(int at, float[] values) {
    boolean f16 = layout.scaleType() == BlockLayout.ScaleType.F16;
    float[] stored = new float[rows];
    for (int i = 0; i < rows; i++) {
      short bits = f16 ? Halves.toF16(values[i]) : Halves.toBf16(values[i]);
      stored[i] = f16 ? Float.float16ToFloat(bits) : Halves.fromBf16(bits);
      bytes[at][i] = bits & 0xff;
      bytes[at + 1][i] = bits >> 8 & 0xff;
    }
    return stored;
  }
}
