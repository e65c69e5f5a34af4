package dev.adder.model;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.program.Step;
import dev.adder.tensor.SeededWeights;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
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
  // Qwen3.5's recurrent layers have this many key heads and value heads, of this size.
  private static final int DELTA_KEYS = 16;
  private static final int DELTA_VALUES = 32;
  private static final int DELTA_SIZE = 128;

  private static final Map<String, SyntheticModel> SHAPES =
      new TreeMap<>(
          Map.of(
              "nanbeige3b",
                  new SyntheticModel("nanbeige", 3072, 10752, 22, 48, 8, 128, 166144, false, 2),
              "qwen9b", new SyntheticModel("qwen35", 4096, 12288, 32, 16, 4, 256, 248320, false, 1),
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
    for (int i = 0; i < blocks(); i++) {
      String at = "blk." + i + ".";
      WeightFormat careful =
          i < layers / 8 || i >= 7 * layers / 8 || (i - layers / 8) % 3 == 2 ? wide : body;
      tensors.add(seeded.vector(at + "attn_norm.weight", hidden, 1));
      if (isHybrid() && i < layers && i % 4 < 3) {
        tensors.addAll(deltaRule(seeded, at, body));
      } else {
        int queries = heads * headSize;
        tensors.add(
            seeded.matrix(at + "attn_q.weight", body, isHybrid() ? 2 * queries : queries, hidden));
        tensors.add(seeded.matrix(at + "attn_k.weight", body, keyHeads * headSize, hidden));
        tensors.add(seeded.matrix(at + "attn_v.weight", careful, keyHeads * headSize, hidden));
        tensors.add(seeded.matrix(at + "attn_output.weight", body, hidden, queries));
        if (isHybrid())
          for (String norm : List.of("attn_q_norm.weight", "attn_k_norm.weight"))
            tensors.add(seeded.vector(at + norm, headSize, 1));
      }
      if (i == layers) {
        tensors.add(seeded.matrix(at + "nextn.eh_proj.weight", body, hidden, 2 * hidden));
        for (String norm : List.of("enorm", "hnorm", "shared_head_norm"))
          tensors.add(seeded.vector(at + "nextn." + norm + ".weight", hidden, 1));
      }
      tensors.add(
          seeded.vector(
              at + (isHybrid() ? "post_attention_norm" : "ffn_norm") + ".weight", hidden, 1));
      tensors.add(seeded.matrix(at + "ffn_gate.weight", body, inner, hidden));
      tensors.add(seeded.matrix(at + "ffn_up.weight", body, inner, hidden));
      tensors.add(seeded.matrix(at + "ffn_down.weight", careful, hidden, inner));
    }
    Map<String, Tensor> byName =
        tensors.stream().collect(Collectors.toMap(Tensor::name, tensor -> tensor));
    return Checkpoint.inMemory(metadata(), byName);
  }

  private boolean isHybrid() {
    return architecture.equals("qwen35");
  }

  // The hybrid has a draft head.
  private int blocks() {
    return isHybrid() ? layers + 1 : layers;
  }

  private List<Tensor> deltaRule(SeededWeights seeded, String at, WeightFormat format) {
    int values = DELTA_VALUES * DELTA_SIZE;
    int channels = 2 * DELTA_KEYS * DELTA_SIZE + values;
    return List.of(
        seeded.matrix(at + "attn_qkv.weight", format, channels, hidden),
        seeded.matrix(at + "attn_gate.weight", format, values, hidden),
        seeded.matrix(at + "ssm_beta.weight", format, DELTA_VALUES, hidden),
        seeded.matrix(at + "ssm_alpha.weight", format, DELTA_VALUES, hidden),
        Tensor.computed(
            at + "ssm_conv1d.weight",
            WeightFormat.F32,
            channels,
            Step.Convolve.MOST_TAPS,
            (taps, _) -> Arrays.fill(taps, 0.25f)),
        seeded.vector(at + "ssm_a", DELTA_VALUES, -1),
        seeded.vector(at + "ssm_dt.bias", DELTA_VALUES, 0),
        seeded.vector(at + "ssm_norm.weight", DELTA_SIZE, 1),
        seeded.matrix(at + "ssm_out.weight", format, hidden, values));
  }

  private Metadata metadata() {
    var keys = new HashMap<String, Object>(Map.of("general.architecture", architecture));
    Map.<String, Object>of(
            "embedding_length",
            hidden,
            "feed_forward_length",
            inner,
            "block_count",
            blocks(),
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
    if (isHybrid()) {
      keys.put(architecture + ".nextn_predict_layers", 1);
      keys.put(architecture + ".rope.dimension_count", headSize / 4);
    }
    return new Metadata("synthetic", keys);
  }
}
