package dev.adder.picture;

import java.util.List;

/**
 * How a view becomes the rows of a tower.
 *
 * @param merged how many patches, each way, become one token
 * @param frames how often each channel is repeated, for towers that also take videos
 * @param channelsLast whether a row has its pixels' channels side by side, rather than a plane for
 *     each
 */
public record Patches(
    int side,
    int merged,
    int frames,
    boolean channelsLast,
    Filter filter,
    List<Double> means,
    List<Double> deviations) {
  /** Returns the pixels along a token's side. */
  public int cell() {
    return side * merged;
  }

  public int rowWidth() {
    return 3 * frames * side * side;
  }

  /** Returns a view's tokens each way. */
  public Size tokens(View view) {
    return view.size().over(cell());
  }

  /** Returns the line of a view's n-th patch. Those of one token come together. */
  public int line(int patch, Size tokens) {
    return patch / (merged * merged) / tokens.width() * merged + patch / merged % merged;
  }

  public int column(int patch, Size tokens) {
    return patch / (merged * merged) % tokens.width() * merged + patch % merged;
  }

  /** Writes a patch's normalised values, from the picture at the view's last scaling. */
  public void write(Raster scaled, View view, int patch, float[] row) {
    int top = view.top() + side * line(patch, tokens(view));
    int left = view.left() + side * column(patch, tokens(view));
    int area = side * side;
    for (int channel = 0; channel < 3; channel++) {
      float mean = 255 * means.get(channel).floatValue();
      float factor = 1 / (255 * deviations.get(channel).floatValue());
      int to = channelsLast ? channel : channel * frames * area;
      for (int y = top; y < top + side; y++) {
        for (int x = left; x < left + side; x++, to += channelsLast ? 3 : 1)
          row[to] =
              ((scaled.bytes()[3 * (y * scaled.width() + x) + channel] & 0xff) - mean) * factor;
      }
      for (int frame = 1; frame < frames; frame++)
        System.arraycopy(
            row, channel * frames * area, row, (channel * frames + frame) * area, area);
    }
  }
}
