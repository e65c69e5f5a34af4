package dev.adder.model;

import static java.util.Objects.requireNonNull;

import dev.adder.program.Activation;
import dev.adder.program.GridBuilder;
import dev.adder.program.Projection;
import dev.adder.program.Step;
import dev.adder.tensor.RowDecoder;

/** DVLT's looped block. Its gates depend only on how far the loop is, so they are computed here. */
record GatedBlock(
    GridBuilder.Block block, float[] frequencies, Projection inner, Projection outer) {
  private static final int FREQUENCIES = 32;
  private static final int HIDDEN = 64;

  static GatedBlock of(VisionWeights weights, String name, int width, float epsilon) {
    return new GatedBlock(
        weights.block(name, width, epsilon, true, true),
        weights.values(name + ".depth_scale.freqs", FREQUENCIES),
        weights.linear(name + ".depth_scale.proj.0", HIDDEN, 4 * FREQUENCIES),
        weights.linear(name + ".depth_scale.proj.2", 3 * width, HIDDEN));
  }

  /** Returns the block with one step's gates: on attention, on the FFN, and on the result. */
  GridBuilder.Block at(int step, int steps) {
    double[] times = {
      step / Math.max(1.0, steps - 1), Math.min(1, (step + 1) / Math.max(1.0, steps - 1))
    };
    float[] waves = new float[4 * FREQUENCIES];
    for (int i = 0; i < waves.length; i++) {
      double angle = times[i / (2 * FREQUENCIES)] * frequencies[i % FREQUENCIES];
      waves[i] = (float) (i / FREQUENCIES % 2 == 0 ? StrictMath.cos(angle) : StrictMath.sin(angle));
    }
    float[] hidden = project(inner, waves);
    for (int i = 0; i < hidden.length; i++) hidden[i] = Activation.SILU.apply(hidden[i]);
    float[] gates = project(outer, hidden);
    float[] attended = block.attended().gain().values();
    float[] fed = block.fed().gain().values();
    float[] kept = new float[fed.length];
    for (int i = 0; i < kept.length; i++) {
      kept[i] = 1 + gates[2 * kept.length + i];
      attended[i] *= 1 + gates[i];
      fed[i] *= (1 + gates[kept.length + i]) * kept[i];
    }
    return block.withScales(
        new Step.LayerScale(block.attended().keep(), VisionWeights.joined(attended)),
        new Step.LayerScale(VisionWeights.joined(kept), VisionWeights.joined(fed)));
  }

  private static float[] project(Projection projection, float[] x) {
    float[] sums = requireNonNull(projection.bias()).values();
    float[] row = new float[x.length];
    var decoder = new RowDecoder(projection.weight());
    for (int output = 0; output < sums.length; output++) {
      decoder.decode(output, row);
      for (int i = 0; i < x.length; i++) sums[output] += row[i] * x[i];
    }
    return sums;
  }
}
