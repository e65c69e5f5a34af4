package dev.adder.quantise;

import dev.adder.tensor.Codebook;
import dev.adder.tensor.Halves;
import dev.adder.tensor.IndexedLayout;
import dev.adder.tensor.WeightFormat;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Rounds columns of many rows to a format with a codebook, trying every entry. Errors are fed
 * forward from one unit of {@link #UNIT} columns to the next, and a unit's scales are chosen for
 * the values that it has by then.
 */
final class IndexedRounding {
  static final int UNIT = 32;

  private static final int SIGNED = 8;
  private static final int SUB_BLOCK = 16;
  private static final int HIGHEST_SUB_SCALE = 15;
  // The sub-scales that are tried, around the estimate.
  private static final int REACH = 2;
  // Errors that are fed forward make a block's values larger than they were.
  private static final float HEADROOM = 1.1f;
  private static final double LOPSIDED_SHARE = 0.3;

  /** A scale for each row of a group of columns, its best entries, and what those cost. */
  private record Fit(int[] subScales, float[] scales, int[][] entries, float[] costs) {}

  private final WeightFormat format;
  private final IndexedLayout layout;
  private final int width;
  private final float[][] levels;
  private final float typicalLevel;
  private final float highestLevel;
  private final float[][] x;
  private final float[] importance;
  private final int rows;
  private final byte[] bytes;

  /** Takes whole blocks as {@code x[column][row]}, and leaves their errors there. */
  IndexedRounding(WeightFormat format, float[][] x, float[] importance) {
    this.format = format;
    this.x = x;
    this.importance = importance;
    layout = IndexedLayout.of(format);
    Codebook book = layout.codebook();
    width = book.width();
    levels = new float[book.entries()][width];
    double squares = 0;
    float highest = 0;
    for (int i = 0; i < levels.length * width; i++) {
      int level = book.level(book.digits()[i]);
      levels[i / width][i % width] = level;
      squares += level * level;
      highest = Math.max(highest, level);
    }
    typicalLevel = (float) Math.sqrt(squares / levels.length / width);
    highestLevel = highest;
    rows = x[0].length;
    bytes = new byte[Math.toIntExact(rows * format.bytes(x.length))];
  }

  /** Returns the rows' blocks, one row after another. */
  byte[] round(Feedback feedback, int from) {
    List<float[]> steps =
        IntStream.range(0, x.length / IndexedLayout.WEIGHTS).mapToObj(this::chooseScale).toList();
    float[][] errors = new float[feedback.span()][];
    for (int place = 0; place < x.length; place += UNIT) {
      int first = feedback.order()[from + place] - from;
      // Within the unit, each column counts on those before it reaching their targets.
      float[][] targets = new float[UNIT][];
      for (int i = 0; i < UNIT; i++) {
        float[] shares = feedback.shares()[from + place + i];
        float[] shift = new float[rows];
        Lanes.addScaled(shift, errors, shares, shares.length);
        targets[i] = x[first + i].clone();
        for (int row = 0; row < rows; row++) targets[i][row] += shift[row];
        for (int row = 0; row < rows; row++) shift[row] = -shift[row];
        errors[shares.length] = shift;
      }
      for (int at = 0; at < UNIT; at += layout.groupWeights())
        roundGroup(
            Arrays.copyOfRange(targets, at, at + layout.groupWeights()),
            first + at,
            steps.get(first / IndexedLayout.WEIGHTS));
      for (int i = 0; i < UNIT; i++)
        errors[feedback.shares()[from + place + i].length] = x[first + i];
    }
    return bytes;
  }

  // Stores a block's scale, and returns what its sub-scales are odd multiples of.
  private float[] chooseScale(int block) {
    float[] largest = new float[rows];
    int start = block * IndexedLayout.WEIGHTS;
    for (int at = start; at < start + IndexedLayout.WEIGHTS; at += layout.groupWeights()) {
      float[] own = estimate(Arrays.copyOfRange(x, at, at + layout.groupWeights()), at);
      for (int row = 0; row < rows; row++) largest[row] = Math.max(largest[row], own[row]);
    }
    for (int row = 0; row < rows; row++) {
      short bits =
          Halves.toF16(HEADROOM * largest[row] / layout.unit() / (2 * HIGHEST_SUB_SCALE + 1));
      layout.putScale(bytes, blockAt(row, start), bits);
      largest[row] = layout.scale(bits, 0);
    }
    return largest;
  }

  // Halfway between the scale that suits a group's spread and the one that reaches its peak.
  private float[] estimate(float[][] group, int first) {
    float[] squares = new float[rows];
    float[] lows = new float[rows];
    float[] highs = new float[rows];
    float total = 0;
    for (int i = 0; i < group.length; i++) {
      Lanes.addProducts(squares, importance[first + i], group[i], group[i]);
      Lanes.widen(lows, highs, group[i]);
      total += importance[first + i];
    }
    for (int row = 0; row < rows; row++) {
      float bySpread = (float) Math.sqrt(squares[row] / total) / typicalLevel;
      float byPeak = Math.max(highs[row], -lows[row]) / highestLevel;
      squares[row] = (bySpread + byPeak) / 2;
    }
    return squares;
  }

  private void roundGroup(float[][] group, int first, float[] steps) {
    for (float[] column : group) {
      for (int row = 0; row < rows; row++) {
        float far = 2 * highestLevel * (2 * HIGHEST_SUB_SCALE + 1) * steps[row];
        if (Math.abs(column[row]) > far) column[row] = Math.copySign(far, column[row]);
      }
    }
    float[] estimates = estimate(group, first);
    int[][] signs = new int[group.length / SIGNED][];
    for (int i = 0; i < signs.length; i++) signs[i] = takeSigns(group, i * SIGNED, first);
    float[] inverses = Lanes.inverses(steps);
    var fits = new ArrayList<Fit>();
    int tried = isLopsided(first) ? HIGHEST_SUB_SCALE + 1 : 2 * REACH + 1;
    for (int offset = 0; offset < tried; offset++) {
      var fit =
          new Fit(new int[rows], new float[rows], new int[group.length / width][], new float[rows]);
      for (int row = 0; row < rows; row++) {
        int nearest = (int) (estimates[row] * inverses[row] / 2);
        fit.subScales[row] = Math.clamp(nearest - REACH, 0, HIGHEST_SUB_SCALE + 1 - tried) + offset;
        fit.scales[row] = steps[row] * (2 * fit.subScales[row] + 1);
      }
      fits.add(fit);
    }
    for (int at = 0; at < group.length; at += width)
      search(Arrays.copyOfRange(group, at, at + width), first + at, at / width, fits);
    for (int row = 0; row < rows; row++) {
      Fit best = fits.getFirst();
      for (Fit fit : fits) best = fit.costs[row] < best.costs[row] ? fit : best;
      store(row, best, signs, first);
    }
  }

  // Where one column outweighs the rest, the best scale is whichever suits that one's weight.
  private boolean isLopsided(int first) {
    DoubleSummaryStatistics all =
        IntStream.range(first, first + layout.groupWeights())
            .mapToDouble(column -> importance[column])
            .summaryStatistics();
    return all.getMax() > LOPSIDED_SHARE * all.getSum();
  }

  // Leaves eight columns without their signs. Where minuses must be even, the cheapest stays wrong.
  private int[] takeSigns(float[][] group, int at, int first) {
    boolean even = layout.signs().getFirst().count() < 1 << SIGNED;
    int[] signs = new int[rows];
    for (int row = 0; row < rows; row++) {
      int cheapest = 0;
      for (int i = 0; i < SIGNED; i++) {
        signs[row] |= Float.floatToRawIntBits(group[at + i][row]) >>> 31 << i;
        group[at + i][row] = Math.abs(group[at + i][row]);
        if (importance[first + at + i] * group[at + i][row]
            < importance[first + at + cheapest] * group[at + cheapest][row]) cheapest = i;
      }
      if (!even || Integer.bitCount(signs[row]) % 2 == 0) continue;
      signs[row] ^= 1 << cheapest;
      group[at + cheapest][row] *= -1;
    }
    return signs;
  }

  // In units of its scale, an entry costs |x|^2 + |entry|^2 - 2 x.entry, each term weighted.
  private void search(float[][] columns, int first, int index, List<Fit> fits) {
    float total = 0;
    for (int i = 0; i < width; i++) total += importance[first + i];
    // Costs are whole numbers, and only those of scales that are far too small reach the highest.
    float unit = total * 16 * highestLevel * highestLevel / Lanes.HIGHEST_COST;
    float[] squares = new float[rows];
    for (int i = 0; i < width; i++)
      Lanes.addProducts(squares, importance[first + i] / unit, columns[i], columns[i]);
    float[][] inverses =
        fits.stream().map(fit -> Lanes.inverses(fit.scales)).toArray(float[][]::new);
    float[][] bases = new float[fits.size()][rows];
    int[][] least = new int[fits.size()][rows];
    for (int f = 0; f < least.length; f++) {
      for (int row = 0; row < rows; row++)
        bases[f][row] = squares[row] * inverses[f][row] * inverses[f][row];
      Arrays.fill(least[f], Integer.MAX_VALUE);
    }
    float[] factors = new float[width];
    float[] products = new float[rows];
    for (int entry = 0; entry < levels.length; entry++) {
      float own = 0;
      for (int i = 0; i < width; i++) {
        factors[i] = 2 * importance[first + i] / unit * levels[entry][i];
        own += factors[i] * levels[entry][i] / 2;
      }
      Arrays.fill(products, 0);
      Lanes.addScaled(products, columns, factors, width);
      for (int f = 0; f < least.length; f++)
        Lanes.keepLeast(least[f], entry, bases[f], own, products, inverses[f]);
    }
    for (int f = 0; f < least.length; f++) {
      Fit fit = fits.get(f);
      for (int row = 0; row < rows; row++) {
        int cost = least[f][row] >> Lanes.TAG_BITS;
        fit.costs[row] +=
            cost == Lanes.HIGHEST_COST
                ? Float.POSITIVE_INFINITY
                : cost * unit * fit.scales[row] * fit.scales[row];
        least[f][row] -= cost << Lanes.TAG_BITS;
      }
      fit.entries[index] = least[f];
    }
  }

  private void store(int row, Fit fit, int[][] signs, int first) {
    int inBlock = first % IndexedLayout.WEIGHTS;
    int block = blockAt(row, first);
    layout.subScales().get(inBlock / SUB_BLOCK).write(bytes, block, fit.subScales[row]);
    for (int i = 0; i < signs.length; i++)
      layout.signs().get(inBlock / SIGNED + i).write(bytes, block, signs[i][row]);
    for (int e = 0; e < fit.entries.length; e++) {
      int entry = fit.entries[e][row];
      layout.indices().get(inBlock / width + e).write(bytes, block, entry);
      for (int i = 0, at = e * width; i < width; i++, at++) {
        int sign = 1 - 2 * (signs[at / SIGNED][row] >> at % SIGNED & 1);
        x[first + at][row] -= sign * fit.scales[row] * levels[entry][i];
      }
    }
  }

  private int blockAt(int row, int column) {
    return (row * x.length + column) / IndexedLayout.WEIGHTS * format.blockBytes();
  }
}
