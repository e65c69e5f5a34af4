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
import java.util.function.IntUnaryOperator;

/**
 * SmolVLM and Idefics3: square tiles, each named by its place, and then the whole picture at the
 * size of one.
 */
record SmolVlm(int longest, int side, boolean splits, int mostTiles) implements Tiling {
  private static final String AROUND = "<fake_token_around_image>";
  private static final String WHOLE = AROUND + "<global-img>";

  static Tower tower(TowerWeights weights) {
    var siglip = new Siglip(weights, 1152, 16);
    int merged =
        weights.outer.integer(weights.name("projector.scale_factor", "scale_factor"), 1, 8, 2);
    int side = siglip.imageSide(merged);
    Patches patches = weights.patches(siglip.patchSide(), merged, 1, false, Filter.LANCZOS);
    Metadata processor = weights.processor;
    int longest =
        weights.isGguf
            ? processor.integer("preproc_image_size", 1, 4096, 4 * side)
            : processor.object("size").integer("longest_edge", 1, 4096, 4 * side);
    if (processor.object("max_image_size").integer("longest_edge", 1, 4096, side) != side
        || longest > 8 * side) throw weights.text.unsupported("tiles of an unusual size");
    var program = Program.builder();
    int inputs = siglip.width() * merged * merged;
    var x =
        program
            .input(inputs)
            .plain()
            .project(
                weights.projection(
                    weights.name("mm.model.fc", "connector.modality_projection.proj"),
                    weights.text.hidden(),
                    inputs));
    return new Tower(
        Tower.Markers.of("<image>"),
        new SmolVlm(
            longest,
            side,
            processor.flag("do_image_splitting", true),
            weights.mostTokens / new Size(side, side).over(patches.cell()).area() - 1),
        patches,
        siglip.positions(),
        siglip.embedder(),
        siglip.encoder(),
        false,
        program.rows(x, Tower.MOST_PATCHES),
        Injection.PLAIN);
  }

  @Override
  public Layout of(Size picture) {
    var square = new Size(side, side);
    Size first =
        withLongerSide(picture, _ -> longest, shorter -> Math.max(1, shorter + shorter % 2));
    IntUnaryOperator inTiles = length -> Math.ceilDiv(length, side) * side;
    Size grid = withLongerSide(first, inTiles, inTiles);
    Size tiles = grid.over(side);
    if (splits && tiles.area() > Math.max(1, mostTiles))
      return new SmolVlm(
              Math.max(tiles.width(), tiles.height()) * side - side, side, true, mostTiles)
          .of(picture);
    var parts = new ArrayList<Part>();
    for (int line = 0; splits && tiles.area() > 1 && line < tiles.height(); line++) {
      for (int column = 0; column < tiles.width(); column++)
        parts.add(
            new Part(
                (line > 0 && column == 0 ? "\n" : "")
                    + AROUND
                    + "<row_"
                    + (line + 1)
                    + "_col_"
                    + (column + 1)
                    + ">",
                View.tile(line, column, side, first, grid)));
    }
    parts.add(
        parts.isEmpty()
            ? new Part(WHOLE, View.whole(first, square))
            : new Part("\n\n" + WHOLE, View.whole(first, grid, square)));
    return new Layout(parts, AROUND);
  }

  // The shorter side follows the longer, and is then rounded. The processor's order of operations
  // decides some pixels.
  private static Size withLongerSide(
      Size size, IntUnaryOperator longer, IntUnaryOperator rounding) {
    double ratio = (double) size.width() / size.height();
    int length = longer.applyAsInt(Math.max(size.width(), size.height()));
    return ratio >= 1
        ? new Size(length, rounding.applyAsInt((int) (length / ratio)))
        : new Size(rounding.applyAsInt((int) (length * ratio)), length);
  }
}
