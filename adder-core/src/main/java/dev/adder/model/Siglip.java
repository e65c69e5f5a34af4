package dev.adder.model;

import dev.adder.io.Resampling;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder.AttentionBlock;
import dev.adder.program.ProgramBuilder.FeedForward;
import dev.adder.program.Projection;
import java.util.function.Function;

/** SigLIP, the encoder in the towers of SmolVLM, Gemma 3 and LFM2-VL. */
record Siglip(TowerWeights weights, int width, int usualHeads, int patchSide) {
  Siglip(TowerWeights weights, int usualWidth, int usualHeads) {
    this(weights, weights.width(usualWidth), usualHeads, weights.patchSide(16));
  }

  /** Returns the pixels along the side of the squares that it was trained on. */
  int imageSide(int merged) {
    int side = weights.keys.integer("image_size", patchSide * merged, 256 * patchSide);
    if (side / patchSide % merged != 0)
      throw weights.keys.wrong("image_size", "a multiple of a token's side");
    return side;
  }

  PatchPositions positions() {
    return PatchPositions.stretched(
        weights.matrix(
            weights.name("v.position_embd", "embeddings.position_embedding") + ".weight",
            StoredTensors.ANY,
            width),
        Resampling::linear);
  }

  Program embedder() {
    String name = weights.name("v.patch_embd", "embeddings.patch_embedding");
    return TowerWeights.embedder(
        weights.biased(
            name, weights.flattened(name + ".weight", width, 3 * patchSide * patchSide)));
  }

  Program encoder() {
    var program = Program.builder();
    var x = program.input(width);
    for (int layer = 0; layer < weights.layers("num_hidden_layers", 12); layer++) {
      x =
          x.plus(
              x.norm(norm(weights.name(layer, "ln1", "layer_norm1")))
                  .attend(attention(layer), null));
      x = x.plus(x.norm(norm(weights.name(layer, "ln2", "layer_norm2"))).feedForward(ffn(layer)));
    }
    return program.rows(
        x.norm(norm(weights.name("v.post_ln", "post_layernorm"))).asResidual(), Tower.MOST_PATCHES);
  }

  private AttentionBlock attention(int layer) {
    Function<String, Projection> part =
        role ->
            weights.projection(
                weights.name(layer, "attn_" + role, "self_attn." + role + "_proj"), width, width);
    return new AttentionBlock(
        part.apply("q"),
        part.apply("k"),
        part.apply("v"),
        part.apply("out"),
        weights.heads("num_attention_heads", usualHeads, width),
        null,
        null);
  }

  // Early mmproj files have the two names the wrong way round.
  private FeedForward ffn(int layer) {
    String up = weights.name(layer, "ffn_up", "mlp.fc1");
    String down = weights.name(layer, "ffn_down", "mlp.fc2");
    boolean swapped = weights.isGguf && !weights.takes(up, width);
    return weights.perceptron(
        swapped ? down : up, swapped ? up : down, width, weights.activation(), width);
  }

  private Norm norm(String name) {
    return weights.layerNorm(name, width, weights.epsilon("layer_norm_eps"));
  }
}
