package dev.adder.model;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.tensor.SeededWeights;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** A real model's shape with seeded weights. Speed depends on shapes and formats alone. */
public record SyntheticModel(
    String architecture,
    int hidden,
    int inner,
    int layers,
    int heads,
    int keyHeads,
    int headSize,
    int vocabulary,
    boolean tied,
    int loops) {
  private static final Map<String, SyntheticModel> SHAPES =
      new TreeMap<>(
          Map.of(
              "nanbeige3b",
                  new SyntheticModel("nanbeige", 3072, 10752, 22, 48, 8, 128, 166144, false, 2),
              "llama1b", new SyntheticModel("llama", 2048, 8192, 16, 32, 8, 64, 128256, true, 1),
              "llama8b", new SyntheticModel("llama", 4096, 14336, 32, 32, 8, 128, 128256, false, 1),
              "tiny", new SyntheticModel("llama", 256, 768, 3, 8, 2, 32, 1024, false, 1)));

  public static SyntheticModel named(String name) {
    SyntheticModel shape = SHAPES.get(name.strip().toLowerCase(Locale.ROOT));
    if (shape == null)
      throw Status.INVALID_ARGUMENT.error(
          "There is no synthetic shape '%s'. Use one of %s.", name, SHAPES.keySet());
    return shape;
  }

  /** Makes the weights, all in one format or in llama.cpp's mix Q4_K_M. */
  public Checkpoint checkpoint(String weights) {
    boolean mixed = weights.strip().equalsIgnoreCase("Q4_K_M");
    WeightFormat body = mixed ? WeightFormat.Q4_K : WeightFormat.named(weights);
    WeightFormat wide = mixed ? WeightFormat.Q6_K : body;
    var seeded = new SeededWeights(1, hidden < 1024 ? 1 << 16 : 1 << 22);
    var tensors = new ArrayList<Tensor>();
    tensors.add(seeded.matrix("token_embd.weight", tied ? wide : body, vocabulary, hidden));
    tensors.add(seeded.vector("output_norm.weight", hidden, 1));
    if (!tied) tensors.add(seeded.matrix("output.weight", wide, vocabulary, hidden));
    for (int i = 0; i < layers; i++) {
      String at = "blk." + i + ".";
      WeightFormat careful =
          i < layers / 8 || i >= 7 * layers / 8 || (i - layers / 8) % 3 == 2 ? wide : body;
      tensors.add(seeded.vector(at + "attn_norm.weight", hidden, 1));
      tensors.add(seeded.matrix(at + "attn_q.weight", body, heads * headSize, hidden));
      tensors.add(seeded.matrix(at + "attn_k.weight", body, keyHeads * headSize, hidden));
      tensors.add(seeded.matrix(at + "attn_v.weight", careful, keyHeads * headSize, hidden));
      tensors.add(seeded.matrix(at + "attn_output.weight", body, hidden, heads * headSize));
      tensors.add(seeded.vector(at + "ffn_norm.weight", hidden, 1));
      tensors.add(seeded.matrix(at + "ffn_gate.weight", body, inner, hidden));
      tensors.add(seeded.matrix(at + "ffn_up.weight", body, inner, hidden));
      tensors.add(seeded.matrix(at + "ffn_down.weight", careful, hidden, inner));
    }
    Map<String, Tensor> byName =
        tensors.stream().collect(Collectors.toMap(Tensor::name, tensor -> tensor));
    return Checkpoint.inMemory(metadata(), byName);
  }

  private Metadata metadata() {
    var keys = new HashMap<String, Object>(Map.of("general.architecture", architecture));
    Map.<String, Object>of(
            "embedding_length",
            hidden,
            "feed_forward_length",
            inner,
            "block_count",
            layers,
            "context_length",
            262_144,
            "attention.head_count",
            heads,
            "attention.head_count_kv",
            keyHeads,
            "attention.key_length",
            headSize,
            "attention.layer_norm_rms_epsilon",
            1e-5,
            "rope.freq_base",
            loops > 1 ? 7e7 : 5e5,
            "num_loops",
            loops)
        .forEach((key, value) -> keys.put(architecture + "." + key, value));
    return new Metadata("synthetic", keys);
  }
}
