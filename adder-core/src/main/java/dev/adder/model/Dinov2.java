package dev.adder.model;

import dev.adder.io.Resampling;
import dev.adder.program.Buffer;
import dev.adder.program.GridBuilder;
import dev.adder.program.Norm;
import dev.adder.tensor.Tensor;
import java.util.Arrays;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** DINOv2: a vision transformer over patches of 14 pixels, whose last norm here has no weights. */
public record Dinov2(int width, int layers, int registers) {
  public static final int PATCH = 14;

  /** A patch's values: the lines of its red, then of its green and its blue. */
  public static final int PATCH_VALUES = 3 * PATCH * PATCH;

  private static final int TRAINED_SIDE = 37;

  /** Encodes the builder's input, by the weights whose names start with a prefix. */
  public Buffer encode(GridBuilder program, VisionWeights weights, String at) {
    Buffer patches =
        program.project(
            program.input(), 0, weights.linear(at + "patch_embed.proj", width, PATCH_VALUES));
    float[] positions = weights.values(at + "pos_embed", (1 + TRAINED_SIDE * TRAINED_SIDE) * width);
    float[] first = weights.values(at + "cls_token", width);
    for (int i = 0; i < width; i++) first[i] += positions[i];
    Tensor leading =
        VisionWeights.joined(
            first,
            registers == 0
                ? new float[0]
                : weights.values(at + "register_tokens", registers * width));
    Buffer x = program.prepend(patches, resized(positions, patches), leading, leading);
    for (int layer = 0; layer < layers; layer++)
      program.transform(
          x, weights.block(at + "blocks." + layer, width, 1e-6f, false, true), null, false);
    return program.normalise(
        x, new Norm(VisionWeights.filled(width, 1), VisionWeights.filled(width, 0), 1e-5f, true));
  }

  private Tensor resized(float[] positions, Buffer grid) {
    Resampling down = Resampling.cubic(TRAINED_SIDE, grid.lines());
    Resampling across = Resampling.cubic(TRAINED_SIDE, grid.columns());
    IntFunction<float[]> lines =
        line ->
            Arrays.copyOfRange(
                positions,
                (1 + line * TRAINED_SIDE) * width,
                (1 + (line + 1) * TRAINED_SIDE) * width);
    return VisionWeights.joined(
        IntStream.range(0, grid.lines())
            .mapToObj(
                line ->
                    across.along(down.blend(line, lines, new float[TRAINED_SIDE * width]), width))
            .toArray(float[][]::new));
  }
}
