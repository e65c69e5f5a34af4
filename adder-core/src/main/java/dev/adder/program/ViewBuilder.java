package dev.adder.program;

import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Writes a {@link ViewProgram}. */
public final class ViewBuilder {
  /** A transformer block, whose two branches are blended into the residual stream. */
  public record Block(
      Norm attentionNorm,
      Projection heads,
      @Nullable Norm queryNorm,
      @Nullable Norm keyNorm,
      Projection merge,
      ViewStep.Blend attended,
      Norm ffnNorm,
      Projection up,
      Projection down,
      ViewStep.Blend fed) {
    public Block blended(ViewStep.Blend first, ViewStep.Blend second) {
      return new Block(
          attentionNorm, heads, queryNorm, keyNorm, merge, first, ffnNorm, up, down, second);
    }
  }

  private final List<ViewStep> steps = new ArrayList<>();
  // What all views hold at once is dear, so each pass of a loop uses the same grid for it.
  private final Map<Projection, Grid> headsOfAllViews = new HashMap<>();
  private final Grid input;
  private int buffers;

  public ViewBuilder(int lines, int columns, int width) {
    input = grid(width, 0, lines, columns);
  }

  public Grid input() {
    return input;
  }

  public ViewProgram finish(Grid... outputs) {
    return new ViewProgram(input, List.copyOf(steps), List.of(outputs));
  }

  public Grid normalise(Grid x, Norm norm) {
    return add(new ViewStep.Normalise(x, norm, like(x, x.width())));
  }

  public Grid normaliseGroups(Grid x, Norm norm, int groups) {
    return add(new ViewStep.NormaliseGroups(x, norm, groups, like(x, x.width())));
  }

  public Grid project(Grid x, int reach, Projection projection) {
    return add(
        new ViewStep.Project(
            x,
            null,
            reach,
            projection,
            Activation.IDENTITY,
            null,
            false,
            like(x, projection.weight().rows())));
  }

  public Grid projectPrecisely(Grid x, int reach, Projection projection, Activation activation) {
    return add(
        new ViewStep.Project(
            x,
            null,
            reach,
            projection,
            activation,
            null,
            true,
            like(x, projection.weight().rows())));
  }

  /** Blends a projection of a branch into a residual stream, in place. */
  public void blend(
      Grid stream, Grid branch, int reach, Projection projection, ViewStep.Blend blend) {
    add(
        new ViewStep.Project(
            branch, null, reach, projection, Activation.IDENTITY, blend, false, stream));
  }

  public void transform(Grid x, Block block, @Nullable Rotary rotary, boolean acrossViews) {
    Grid fresh = like(x, 3 * x.width());
    Grid heads = acrossViews ? headsOfAllViews.computeIfAbsent(block.heads, _ -> fresh) : fresh;
    add(
        new ViewStep.Project(
            x, block.attentionNorm, 0, block.heads, Activation.IDENTITY, null, false, heads));
    add(new ViewStep.PrepareHeads(heads, block.queryNorm, block.keyNorm, rotary, acrossViews));
    add(new ViewStep.Attend(heads, acrossViews));
    blend(x, heads, 0, block.merge, block.attended);
    Grid inner =
        add(
            new ViewStep.Project(
                x,
                block.ffnNorm,
                0,
                block.up,
                Activation.GELU,
                null,
                false,
                like(x, block.up.weight().rows())));
    blend(x, inner, 0, block.down, block.fed);
  }

  public Grid lead(Grid x, @Nullable Tensor table, Tensor first, Tensor others) {
    return add(
        new ViewStep.Lead(
            x,
            table,
            first,
            others,
            grid(x.width(), first.columns() / x.width(), x.lines(), x.columns())));
  }

  public Grid spread(Grid x) {
    return add(new ViewStep.Spread(x, grid(x.width() / 4, 0, 2 * x.lines(), 2 * x.columns())));
  }

  /** Resizes, and appends coordinates in which the image's diagonal is two long. */
  public Grid resize(Grid x, int lines, int columns) {
    double diagonal = Math.hypot(lines, columns);
    return add(
        new ViewStep.Resize(
            x,
            (float) (columns / diagonal),
            (float) (lines / diagonal),
            grid(x.width() + 2, 0, lines, columns)));
  }

  private Grid add(ViewStep step) {
    steps.add(step);
    return step.output();
  }

  private Grid like(Grid x, int width) {
    return grid(width, x.leading(), x.lines(), x.columns());
  }

  private Grid grid(int width, int leading, int lines, int columns) {
    return new Grid(new Buffer(buffers++, width), leading, lines, columns);
  }
}
