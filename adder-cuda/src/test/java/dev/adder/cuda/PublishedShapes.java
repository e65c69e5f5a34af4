package dev.adder.cuda;

import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.model.Architecture;
import dev.adder.program.Program;
import dev.adder.tensor.SeededWeights;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The shapes of published models, as their configurations give them, with seeded weights. */
final class PublishedShapes {
  static final List<String> FORMATS =
      List.of("Q4_K_M", "Q4_0", "Q5_K", "Q8_0", "Q4_G64", "BF16", "F16");

  // Architecture, width, FFN width, query heads, KV heads and head size; then experts, the number
  // used and their width; then the delta rule's value heads, or Gemma 4's KV heads in full layers.
  private static final String TABLE =
      """
      Nanbeige4.2-3B      nanbeige   3072 10752  48  8 128
      Llama-2-7B          llama      4096 11008  32 32 128
      Llama-2-13B         llama      5120 13824  40 40 128
      Llama-3.2-1B        llama      2048  8192  32  8  64
      Llama-3.2-3B        llama      3072  8192  24  8 128
      Llama-3.1-8B        llama      4096 14336  32  8 128
      Llama-3.3-70B       llama      8192 28672  64  8 128
      Mistral-Nemo        llama      5120 14336  32  8 128
      Mistral-Small       llama      5120 32768  32  8 128
      Mistral-Large       llama     12288 28672  96  8 128
      Mixtral-8x7B        llama      4096 14336  32  8 128    8  2 14336
      Mixtral-8x22B       llama      6144 16384  48  8 128    8  2 16384
      SmolLM2-135M        llama       576  1536   9  3  64
      SmolLM2-1.7B        llama      2048  8192  32 32  64
      SmolLM3-3B          smollm3    2048 11008  16  4 128
      Granite-3.3-8B      granite    4096 12800  32  8 128
      Phi-3-mini          phi3       3072  8192  32 32  96
      Phi-4               phi3       5120 17920  40 10 128
      GPT-2-XL            gpt2       1600  6400  25 25  64
      Qwen2.5-0.5B        qwen2       896  4864  14  2  64
      Qwen2.5-7B          qwen2      3584 18944  28  4 128
      Qwen2.5-32B         qwen2      5120 27648  40  8 128
      Qwen2.5-72B         qwen2      8192 29568  64  8 128
      Qwen3-0.6B          qwen3      1024  3072  16  8 128
      Qwen3-4B            qwen3      2560  9728  32  8 128
      Qwen3-14B           qwen3      5120 17408  40  8 128
      Qwen3-32B           qwen3      5120 25600  64  8 128
      Qwen3-30B-A3B       qwen3moe   2048  6144  32  4 128  128  8   768
      Qwen3-235B-A22B     qwen3moe   4096 12288  64  4 128  128  8  1536
      Qwen3.5-4B          qwen35     2560  9216  16  4 256    0  0     0 32
      Qwen3.5-9B          qwen35     4096 12288  16  4 256    0  0     0 32
      Qwen3.5-27B         qwen35     5120 17408  24  4 256    0  0     0 48
      Qwen3.5-35B-A3B     qwen35moe  2048   512  16  2 256  256  8   512 32
      Qwen3.5-122B-A10B   qwen35moe  3072  1024  32  2 256  256  8  1024 64
      Qwen3.5-397B-A17B   qwen35moe  4096  1024  32  2 256  512 10  1024 64
      Gemma-3-1B          gemma3     1152  6912   4  1 256
      Gemma-3-4B          gemma3     2560 10240   8  4 256
      Gemma-3-12B         gemma3     3840 15360  16  8 256
      Gemma-3-27B         gemma3     5376 21504  32 16 128
      Gemma-4-E2B         gemma4     1536 12288   8  1 256    0  0     0  1
      Gemma-4-E4B         gemma4     2560 10240   8  2 256    0  0     0  2
      Gemma-4-12B         gemma4     3840 15360  16  8 256    0  0     0  1
      Gemma-4-26B-A4B     gemma4     2816  2112  16  8 256  128  8   704  2
      Gemma-4-31B         gemma4     5376 21504  32 16 256    0  0     0  4
      gpt-oss-20b         gpt-oss    2880  2880  64  8  64   32  4  2880
      gpt-oss-120b        gpt-oss    2880  2880  64  8  64  128  4  2880
      LFM2-1.2B           lfm2       2048  8192  32  8  64
      LFM2-8B-A1B         lfm2moe    2048  7168  32  8  64   32  4  1792
      """;
  // Enough for both of a hybrid's kinds of layer.
  private static final int LAYERS = 2;
  private static final int VOCABULARY = 4096;
  private static final int DELTA_SIZE = 128;
  private static final int DELTA_KEYS = 16;
  private static final SeededWeights SEEDED = new SeededWeights(1, 1 << 20);

  private final Map<String, Object> keys = new HashMap<>();
  private final Map<String, Tensor> tensors = new HashMap<>();
  private final String format;
  private final String family;
  private final int hidden;
  private final int inner;
  private final int queries;
  private final int keyHeads;
  private final int headSize;
  private final int experts;
  private final int used;
  private final int expertInner;
  private final int otherHeads;
  private String prefix = "";

  private PublishedShapes(String name, String format) {
    String[] row =
        TABLE
            .lines()
            .filter(line -> line.startsWith(name + " "))
            .findFirst()
            .orElseThrow()
            .split(" +", -1);
    int[] sizes = Arrays.copyOf(Stream.of(row).skip(2).mapToInt(Integer::parseInt).toArray(), 9);
    this.format = format;
    family = row[1];
    hidden = sizes[0];
    inner = sizes[1];
    queries = sizes[2];
    keyHeads = sizes[3];
    headSize = sizes[4];
    experts = sizes[5];
    used = sizes[6];
    expertInner = sizes[7];
    otherHeads = sizes[8];
    keys.put("general.architecture", family);
    put("block_count", LAYERS).put("context_length", 1024).put("embedding_length", hidden);
    put("feed_forward_length", inner).put("attention.head_count", queries);
    put("attention.head_count_kv", keyHeads).put("attention.key_length", headSize);
    put("expert_count", experts)
        .put("expert_used_count", used)
        .put("expert_feed_forward_length", expertInner);
    matrix("token_embd", VOCABULARY, hidden).matrix("position_embd", 1024, hidden);
    norms(hidden, "output_norm", "token_embd_norm");
    if (family.equals("gemma4")) describeGemma4(name.contains("-E") ? 256 : 0);
    for (int layer = 0; layer < LAYERS; layer++) addLayer(layer);
  }

  static Stream<String> names() {
    return TABLE.lines().map(line -> line.substring(0, line.indexOf(' ')));
  }

  static synchronized Program program(String name, String format) {
    var shape = new PublishedShapes(name, format);
    try (Checkpoint checkpoint =
        Checkpoint.inMemory(new Metadata(name, shape.keys), shape.tensors)) {
      return Architecture.programOf(checkpoint, matrix -> matrix);
    }
  }

  private void describeGemma4(int layerInput) {
    put("attention.sliding_window", 128)
        .put("attention.sliding_window_pattern", List.of(true, false));
    put("attention.key_length_swa", headSize).put("attention.key_length", 2 * headSize);
    put("attention.head_count_kv", List.of(keyHeads, otherHeads))
        .put("final_logit_softcapping", 30);
    put("embedding_length_per_layer_input", layerInput);
    matrix("per_layer_token_embd", VOCABULARY, LAYERS * 256)
        .matrix("per_layer_model_proj", LAYERS * 256, hidden);
    norms(256, "per_layer_proj_norm");
  }

  // A family reads only its own tensors, so most can be listed for all.
  private void addLayer(int layer) {
    prefix = "blk." + layer + ".";
    boolean full = family.equals("gemma4") && layer == 1;
    addAttention(full ? otherHeads : keyHeads, full ? 2 * headSize : headSize);
    norms(hidden, "attn_norm", "ffn_norm", "post_attention_norm", "post_ffw_norm", "post_norm");
    matrix("ffn_gate", inner, hidden)
        .matrix("ffn_up", family.equals("phi3") ? 2 * inner : inner, hidden);
    matrix("ffn_down", hidden, inner).matrix("inp_gate", 256, hidden).matrix("proj", hidden, 256);
    if (experts > 0) addExperts();
    if (layer == 0 && family.startsWith("qwen35")) addDeltaRule();
    if (layer == 0 && family.startsWith("lfm2")) {
      matrix("shortconv.in_proj", 3 * hidden, hidden).matrix("shortconv.out_proj", hidden, hidden);
      floats("shortconv.conv.weight", hidden, 3);
    }
  }

  private void addAttention(int kvHeads, int size) {
    int width = queries * size;
    matrix("attn_q", family.startsWith("qwen35") ? 2 * width : width, hidden);
    matrix("attn_k", kvHeads * size, hidden).matrix("attn_v", kvHeads * size, hidden);
    matrix("attn_qkv", width + 2 * kvHeads * size, hidden).matrix("attn_output", hidden, width);
    // Gemma 4 does not scale its scores, which would otherwise be far apart.
    vector("attn_q_norm.weight", size, 0.25f).vector("attn_k_norm.weight", size, 0.25f);
    vector("attn_sinks.weight", queries, 0);
  }

  private void addExperts() {
    // A close choice could fall either way, so a bias settles which experts win.
    float[] favour = new float[experts];
    for (int i = 0; i < used; i++) favour[experts - 1 - 3 * i] = 30;
    add(Tensor.ofFloats(prefix + "ffn_gate_inp.bias", 1, favour));
    floats("ffn_gate_inp.weight", experts, hidden).floats("ffn_gate_inp_shexp.weight", 1, hidden);
    matrix("ffn_gate_exps", experts * expertInner, hidden)
        .matrix("ffn_up_exps", experts * expertInner, hidden);
    matrix("ffn_down_exps", experts * hidden, expertInner).matrix("ffn_down_shexp", hidden, inner);
    matrix("ffn_gate_shexp", inner, hidden).matrix("ffn_up_shexp", inner, hidden);
    norms(hidden, "post_ffw_norm_1", "pre_ffw_norm_2", "post_ffw_norm_2");
    vector("ffn_gate_inp.scale", hidden, 50).vector("ffn_down_exps.scale", experts, 1);
  }

  private void addDeltaRule() {
    int channels = (2 * DELTA_KEYS + otherHeads) * DELTA_SIZE;
    put("ssm.time_step_rank", otherHeads).floats("ssm_conv1d.weight", channels, 4);
    matrix("attn_qkv", channels, hidden).matrix("attn_gate", otherHeads * DELTA_SIZE, hidden);
    matrix("ssm_alpha", otherHeads, hidden).matrix("ssm_beta", otherHeads, hidden);
    matrix("ssm_out", hidden, otherHeads * DELTA_SIZE).norms(DELTA_SIZE, "ssm_norm");
    vector("ssm_a", otherHeads, -0.3f).vector("ssm_dt.bias", otherHeads, 0);
  }

  private PublishedShapes put(String key, Object value) {
    keys.put(family + "." + key, value);
    return this;
  }

  // As llama-quantize does, Q4_K_M has some Q6_K, and rows that its blocks do not divide get Q8_0.
  private PublishedShapes matrix(String name, int rows, int columns) {
    WeightFormat wanted =
        !format.equals("Q4_K_M")
            ? WeightFormat.named(format)
            : name.matches("token_embd|attn_v|ffn_down.*") && !prefix.equals("blk.1.")
                ? WeightFormat.Q6_K
                : WeightFormat.Q4_K;
    if (family.equals("gpt2") && !prefix.isEmpty()
        || family.equals("qwen2") && name.matches("attn_[qkv]")) vector(name + ".bias", rows, 0);
    return add(
        SEEDED.matrix(
            prefix + name + ".weight",
            columns % wanted.blockWeights() == 0 ? wanted : WeightFormat.Q8_0,
            rows,
            columns));
  }

  private PublishedShapes floats(String name, int rows, int columns) {
    return add(SEEDED.matrix(prefix + name, WeightFormat.F32, rows, columns));
  }

  private PublishedShapes vector(String name, int length, float centre) {
    return add(SEEDED.vector(prefix + name, length, centre));
  }

  private void norms(int width, String... names) {
    // Wide seeded matrices would otherwise magnify their inputs, and every rounding with them.
    float gain = Math.min(1, 1 / (0.03f * (float) Math.sqrt(width)));
    for (String name : names) {
      vector(name + ".weight", width, gain);
      if (family.equals("gpt2")) vector(name + ".bias", width, 0);
    }
  }

  private PublishedShapes add(Tensor tensor) {
    tensors.put(tensor.name(), tensor);
    return this;
  }
}
