package dev.adder.model;

import dev.adder.io.Metadata;
import dev.adder.picture.Filter;
import dev.adder.picture.Patches;
import dev.adder.picture.Size;
import dev.adder.picture.Tiling;
import dev.adder.picture.View;
import dev.adder.program.Injection;
import dev.adder.program.Program;
import java.util.ArrayList;
import java.util.function.BinaryOperator;

/** LFM2-VL: a picture keeps its shape, and a large one comes as tiles and then as a thumbnail. */
record Lfm2Vl(
    int cell,
    int fewestTokens,
    int mostTokens,
    double tolerance,
    int side,
    int fewestTiles,
    int mostTiles,
    boolean hasThumbnail)
    implements Tiling {
  private static final String START = "<|image_start|>";
  private static final String END = "<|image_end|>";

  static Tower tower(TowerWeights weights) {
    var siglip = new Siglip(weights, 768, 12);
    int merged =
        weights.outer.integer(weights.name("projector.scale_factor", "downsample_factor"), 1, 8, 2);
    Patches patches = weights.patches(siglip.patchSide(), merged, 1, true, Filter.BILINEAR);
    int inputs = siglip.width() * merged * merged;
    BinaryOperator<String> name =
        (inGguf, inTransformers) ->
            weights.name("mm." + inGguf, "multi_modal_projector." + inTransformers);
    String norm = name.apply("input_norm", "layer_norm");
    var program = Program.builder();
    var x = program.input(inputs);
    var normed =
        weights.has(norm + ".weight") ? x.norm(weights.layerNorm(norm, inputs, 1e-5f)) : x.plain();
    x =
        program.alone(
            normed.feedForward(
                weights.perceptron(
                    name.apply("1", "linear_1"),
                    name.apply("2", "linear_2"),
                    inputs,
                    weights.text.activationNamed(
                        weights.outer.text("projector_hidden_act", "gelu")),
                    weights.text.hidden())));
    return new Tower(
        Tower.Markers.of("<image>"),
        tiling(weights, patches.cell()),
        patches,
        siglip.positions(),
        siglip.embedder(),
        siglip.encoder(),
        false,
        program.rows(x, Tower.MOST_PATCHES),
        Injection.PLAIN);
  }

  private static Tiling tiling(TowerWeights weights, int cell) {
    Metadata keys = weights.isGguf ? weights.processor.under("preproc_") : weights.processor;
    int side = keys.integer("tile_size", cell, 32 * cell, 512);
    if (side % cell != 0) throw keys.wrong("tile_size", "a multiple of " + cell);
    int most = Math.min(weights.mostTokens, keys.integer("max_image_tokens", 1, 1024, 256));
    int tiles =
        keys.flag("do_image_splitting", true)
            ? Math.min(
                keys.integer("max_tiles", 1, 64, 10),
                (weights.mostTokens - most) / new Size(side, side).over(cell).area())
            : 1;
    return new Lfm2Vl(
        cell,
        Math.min(most, keys.integer("min_image_tokens", 1, 1024, 64)),
        most,
        keys.positive("max_pixels_tolerance", 2),
        side,
        keys.integer("min_tiles", 1, 64, 2),
        tiles,
        keys.flag("use_thumbnail", true));
  }

  @Override
  public Layout of(Size picture) {
    Size small = Tiling.fitted(picture, cell, fewestTokens, mostTokens);
    boolean isLarge =
        Math.rint((double) picture.width() / cell) * Math.rint((double) picture.height() / cell)
            > mostTokens * tolerance;
    Size tiles = isLarge ? closestTiles(picture) : new Size(1, 1);
    if (tiles.area() == 1) return Layout.of(START, small, END);
    var parts = new ArrayList<Part>();
    for (int line = 0; line < tiles.height(); line++) {
      for (int column = 0; column < tiles.width(); column++)
        parts.add(
            new Part(
                (parts.isEmpty() ? START : "")
                    + "<|img_row_"
                    + (line + 1)
                    + "_col_"
                    + (column + 1)
                    + "|>",
                View.tile(line, column, side, tiles.times(side))));
    }
    if (hasThumbnail) parts.add(new Part("<|img_thumbnail|>", View.whole(small)));
    return new Layout(parts, END);
  }

  // Of grids that are equally close in shape, a larger one wins if the picture fills half of it.
  private Size closestTiles(Size picture) {
    var best = new Size(1, 1);
    double least = Double.POSITIVE_INFINITY;
    for (int count = fewestTiles; count <= mostTiles; count++) {
      for (int columns = 1; columns <= count; columns++) {
        if (count % columns != 0) continue;
        var tiles = new Size(columns, count / columns);
        double distance =
            Math.abs(
                (double) picture.width() / picture.height() - (double) columns / tiles.height());
        if (distance < least || distance == least && picture.area() > 0.5 * side * side * count)
          best = tiles;
        least = Math.min(least, distance);
      }
    }
    return best;
  }
}
