package dev.adder.picture;

import java.util.List;
import java.util.function.IntToDoubleFunction;

/** Says what stands for a picture in a prompt, as a model's processor does. */
public interface Tiling {
  /** Some control tokens, and then the tokens of a view. */
  record Part(String before, View view) {}

  /** A picture's parts, and the control tokens after the last. */
  record Layout(List<Part> parts, String after) {
    public static Layout of(String before, Size size, String after) {
      return new Layout(List.of(new Part(before, View.whole(size))), after);
    }
  }

  Layout of(Size picture);

  /**
   * Returns a size in whole cells of some side, of about the same shape, with a number of cells
   * within bounds.
   */
  static Size fitted(Size picture, int cell, int fewest, int most) {
    double area = (double) picture.width() * picture.height();
    double cells =
        Math.max(1, Math.rint((double) picture.width() / cell))
            * Math.max(1, Math.rint((double) picture.height() / cell));
    IntToDoubleFunction side =
        cells > most
            ? own -> Math.floor(own / Math.sqrt(area / ((double) most * cell * cell)) / cell)
            : cells < fewest
                ? own -> Math.ceil(own * Math.sqrt((double) fewest * cell * cell / area) / cell)
                : own -> Math.rint((double) own / cell);
    // A thin strip keeps one line of cells, and would otherwise have too many.
    int longest = Math.max(most, 1);
    return new Size(
            Math.clamp((long) side.applyAsDouble(picture.width()), 1, longest),
            Math.clamp((long) side.applyAsDouble(picture.height()), 1, longest))
        .times(cell);
  }
}
