package dev.adder.picture;

import java.util.List;

/**
 * What a tower sees at once: a whole picture, or a tile of it.
 *
 * @param scalings the sizes that the picture is scaled to, one after another, before it is cut
 */
public record View(List<Size> scalings, int left, int top, Size size) {
  public static View whole(Size... scalings) {
    return new View(List.of(scalings), 0, 0, scalings[scalings.length - 1]);
  }

  public static View tile(int line, int column, int side, Size... scalings) {
    return new View(List.of(scalings), column * side, line * side, new Size(side, side));
  }
}
