package dev.adder.model;

import static dev.adder.model.Family.GgufRotary.NONE;
import static dev.adder.model.Family.Window.IF_SWITCHED_ON;

import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Map;

/**
 * MPNet: RoBERTa, with a learned bias on each score by the distance from query to key, which all
 * layers share.
 */
final class MpNet implements Architecture {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(new MpNet(), NONE, IF_SWITCHED_ON, "mpnet")
              .with(Quirk.POSITIONS_AFTER_PADDING)
              .withDefaults(Map.of("layer_norm_eps", 1e-12))
              .withTensors(Bert.TENSORS)
              .withTensors(
                  """
                  attention.attn.q attn_q
                  attention.attn.k attn_k
                  attention.attn.v attn_v
                  attention.attn.o attn_output
                  attention.LayerNorm attn_output_norm
                  encoder.relative_attention_bias attn_rel_b
                  classifier.dense cls
                  """));

  // transformers uses these, whatever the configuration says.
  private static final int BUCKETS = 32;
  private static final int REACH = 128;

  @Override
  public Program describe(Config config, Weights weights) {
    var parts = new EncoderWeights(config, weights);
    int heads = config.heads(0).queries();
    Tensor buckets = parts.table("attn_rel_b", BUCKETS, heads);
    int each = 2 * REACH + 1;
    Tensor biases =
        Tensor.computed(
            buckets.name(),
            heads * each,
            () -> {
              float[] all = new float[heads * each];
              for (int i = 0; i < each; i++) {
                float[] byHead = buckets.slice(bucket(i - REACH), 1).values();
                for (int head = 0; head < heads; head++) all[head * each + i] = byHead[head];
              }
              return all;
            });
    Tensor positions = parts.positions();
    return Bert.stack(config, weights, positions.rows(), positions, null, biases);
  }

  // On each side, the nearest eight distances have a bucket each, and then two go to a doubling.
  private static int bucket(int distance) {
    int far = Math.abs(distance);
    int log2OfSquare = 31 - Integer.numberOfLeadingZeros(far * far);
    return (distance > 0 ? BUCKETS / 2 : 0)
        + (far < 8 ? far : Math.min(log2OfSquare + 2, BUCKETS / 2 - 1));
  }
}
