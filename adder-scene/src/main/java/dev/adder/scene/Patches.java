package dev.adder.scene;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.vision.Cells;
import dev.adder.vision.SceneNetwork;
import java.lang.foreign.MemorySegment;

/** One view as the model takes it. */
record Patches(Cells grid) {
  private static final int PATCH = SceneNetwork.PATCH;
  private static final float[] MEANS = {0.485f, 0.456f, 0.406f};
  private static final float[] DEVIATIONS = {0.229f, 0.224f, 0.225f};

  int width() {
    return PATCH * grid.columns();
  }

  int height() {
    return PATCH * grid.lines();
  }

  void fill(float[] scaled, Framing framing) {
    float[] patch = new float[grid.stride()];
    for (int cell = 0; cell < grid.rows(); cell++) {
      int left = cell % grid.columns() * PATCH - framing.padLeft(width());
      int top = cell / grid.columns() * PATCH - framing.padTop(height());
      for (int line = 0; line < 3 * PATCH; line++)
        fillLine(patch, line, scaled, framing, left, top + line % PATCH);
      MemorySegment.copy(
          patch, 0, grid.values(), JAVA_FLOAT, 4L * cell * patch.length, patch.length);
    }
  }

  private static void fillLine(
      float[] patch, int line, float[] scaled, Framing framing, int left, int y) {
    int channel = line / PATCH;
    int width = y >= 0 && y < framing.height() ? framing.width() : 0;
    int first =
        3 * ((y + framing.cropTop()) * framing.scaledWidth() + framing.cropLeft()) + channel;
    for (int x = left; x < left + PATCH; x++) {
      float value = x >= 0 && x < width ? scaled[first + 3 * x] : 0;
      patch[line * PATCH + x - left] = (value - MEANS[channel]) / DEVIATIONS[channel];
    }
  }

  /** Returns a pixel's channel, from 0 to 1. */
  float colour(int x, int y, int channel) {
    return grid.values().getAtIndex(JAVA_FLOAT, index(grid, x, y, channel)) * DEVIATIONS[channel]
        + MEANS[channel];
  }

  /** Returns where a pixel's channel is in a grid of patches. */
  static long index(Cells grid, int x, int y, int channel) {
    long row = grid.leading() + (long) (y / PATCH) * grid.columns() + x / PATCH;
    return row * grid.stride() + ((long) channel * PATCH + y % PATCH) * PATCH + x % PATCH;
  }
}
