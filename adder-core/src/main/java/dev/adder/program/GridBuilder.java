package dev.adder.program;

import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Writes a program over grids. */
public final class GridBuilder {
  /** A transformer block, whose two branches are scaled into the residual stream. */
  public record Block(
      Norm attentionNorm,
      Projection heads,
      @Nullable Norm queryNorm,
      @Nullable Norm keyNorm,
      Projection merge,
      Step.LayerScale attended,
      Norm ffnNorm,
      Projection up,
      Projection down,
      Step.LayerScale fed) {
    public Block withScales(Step.LayerScale first, Step.LayerScale second) {
      return new Block(
          attentionNorm, heads, queryNorm, keyNorm, merge, first, ffnNorm, up, down, second);
    }
  }

  private final List<Step> steps = new ArrayList<>();
  // What all views hold at once is dear, so each pass of a loop uses the same buffer for it.
  private final Map<Projection, Buffer> headsOfAllViews = new HashMap<>();
  private final Map<Rotary, Tensor> turns = new HashMap<>();
  private final Buffer input;
  private int buffers;

  public GridBuilder(int lines, int columns, int width) {
    input = grid(width, 0, lines, columns);
  }

  public Buffer input() {
    return input;
  }

  /** Ends the program, which is for one view until it is given more positions. */
  public Program finish(Buffer... outputs) {
    return new Program(
        List.of(new Input.Rows(input)),
        List.copyOf(steps),
        Stream.of(outputs).<Output>map(output -> new Output.Rows(output)).toList(),
        1,
        null);
  }

  public Buffer normalise(Buffer x, Norm norm) {
    return add(new Step.Normalise(x, norm, like(x, x.width())));
  }

  public Buffer groupNorm(Buffer x, Norm norm, int groups) {
    return add(new GridStep.GroupNorm(x, norm, groups, like(x, x.width())));
  }

  /** Projects each cell, or with a reach of one the 3 x 3 around it. */
  public Buffer project(Buffer x, int reach, Projection projection) {
    return add(x, reach, product(x, projection, Activation.IDENTITY, false));
  }

  public Buffer projectPrecisely(
      Buffer x, int reach, Projection projection, Activation activation) {
    return add(x, reach, product(x, projection, activation, true));
  }

  /** Scales a projection of a branch into a residual stream, in place. */
  public void addScaled(
      Buffer stream, Buffer branch, int reach, Projection projection, Step.LayerScale scale) {
    add(
        branch,
        reach,
        new Step.Product(projection, Activation.IDENTITY, 1, null, true, stream, scale, false));
  }

  public void transform(Buffer x, Block block, @Nullable Rotary rotary, boolean acrossViews) {
    Buffer fresh = like(x, 3 * x.width());
    Buffer heads = acrossViews ? headsOfAllViews.computeIfAbsent(block.heads, _ -> fresh) : fresh;
    add(
        new Step.Linear(
            x,
            block.attentionNorm,
            List.of(new Step.Product(block.heads, Activation.IDENTITY, 1, null, false, heads))));
    Tensor table =
        rotary == null
            ? null
            : turns.computeIfAbsent(rotary, it -> it.table(Math.max(x.lines(), x.columns()) + 1));
    add(
        new GridStep.PrepareHeads(
            heads, block.queryNorm, block.keyNorm, rotary, table, acrossViews));
    add(new GridStep.Attend(heads, acrossViews));
    addScaled(x, heads, 0, block.merge, block.attended);
    addScaled(
        x,
        add(
            new Step.Linear(
                x, block.ffnNorm, List.of(product(x, block.up, Activation.GELU, false)))),
        0,
        block.down,
        block.fed);
  }

  public Buffer prepend(Buffer x, @Nullable Tensor table, Tensor first, Tensor others) {
    return add(
        new GridStep.Prepend(
            x,
            table,
            first,
            others,
            grid(x.width(), first.columns() / x.width(), x.lines(), x.columns())));
  }

  public Buffer pixelShuffle(Buffer x) {
    return add(
        new GridStep.PixelShuffle(x, grid(x.width() / 4, 0, 2 * x.lines(), 2 * x.columns())));
  }

  /** Resizes, and appends coordinates in which the image's diagonal is two long. */
  public Buffer resize(Buffer x, int lines, int columns) {
    double diagonal = Math.hypot(lines, columns);
    return add(
        new GridStep.Resize(
            x,
            (float) (columns / diagonal),
            (float) (lines / diagonal),
            grid(x.width() + 2, 0, lines, columns)));
  }

  private Step.Product product(
      Buffer x, Projection projection, Activation activation, boolean precise) {
    return new Step.Product(
        projection, activation, 1, null, false, like(x, projection.weight().rows()), null, precise);
  }

  private Buffer add(Buffer x, int reach, Step.Product product) {
    return add(
        reach == 0
            ? new Step.Linear(x, null, List.of(product))
            : new GridStep.Convolve2d(x, product));
  }

  private Buffer add(Step step) {
    steps.add(step);
    return step.writes().getFirst();
  }

  private Buffer like(Buffer x, int width) {
    return grid(width, x.leading(), x.lines(), x.columns());
  }

  private Buffer grid(int width, int leading, int lines, int columns) {
    return new Buffer(buffers++, width, leading, lines, columns);
  }
}
