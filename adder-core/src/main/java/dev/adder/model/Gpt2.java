package dev.adder.model;

import static dev.adder.model.Family.GgufRotary.NONE;
import static dev.adder.model.Family.Window.IF_SWITCHED_ON;
import static dev.adder.model.Quirk.INPUTS_AS_ROWS;

import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder.AttentionBlock;
import dev.adder.program.ProgramBuilder.FeedForward;
import dev.adder.program.Projection;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;

/** GPT-2: learned positions, layer norms, biases everywhere and an ungated GELU. */
final class Gpt2 implements Architecture {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(new Gpt2(), NONE, IF_SWITCHED_ON, "gpt2")
              .with(INPUTS_AS_ROWS, Quirk.N_INNER)
              .withDefaults(Map.of("layer_norm_epsilon", 1e-5, "tie_word_embeddings", true))
              .exportedAs("gpt2"));

  @Override
  public Program describe(Config config, Weights weights) {
    if (config.keys().flag("scale_attn_by_inverse_layer_idx", false)
        || !config.keys().flag("scale_attn_weights", true)) {
      throw config.unsupported("another scaling of attention than GPT-2's");
    }
    var parts = new Parts(config, weights);
    var program = Program.builder();
    var embedding = parts.table("token_embd", "wte", StoredTensors.ANY);
    var x = program.embed(embedding, parts.table("position_embd", "wpe", config.maxPositions()), 1);
    for (int layer = 0; layer < config.layers(); layer++) {
      var block = parts.layer(layer);
      x = x.plus(x.norm(block.attentionNorm()).attend(block.attention(), null));
      x = x.plus(x.norm(block.ffnNorm()).feedForward(block.ffn()));
    }
    return program.logits(
        x.norm(parts.norm("output_norm", "ln_f")),
        weights.head(embedding),
        1,
        config.maxPositions());
  }

  private record Parts(Config config, Weights weights) {
    Weights.Layer layer(int index) {
      String blk = "blk." + index + ".";
      String h = "h." + index + ".";
      int hidden = config.hidden();
      Heads heads = config.heads(index);
      if (heads.keys() * heads.size() != hidden || heads.group() != 1)
        throw config.unsupported("heads that do not divide its width");
      String joined = name(blk + "attn_qkv", h + "attn.c_attn");
      Tensor qkv = matrix(joined, 3 * hidden, hidden);
      Tensor biases = weights.stored().get(joined + ".bias", 1, 3 * hidden);
      if (biases.format().isQuantised()) throw config.unsupported("quantised biases");
      IntFunction<Projection> third =
          i ->
              new Projection(
                  weights.rounded(qkv.slice(i * hidden, hidden)), biases.part(i * hidden, hidden));
      var attention =
          new AttentionBlock(
              third.apply(0),
              third.apply(1),
              third.apply(2),
              projection(name(blk + "attn_output", h + "attn.c_proj"), hidden, hidden),
              heads,
              null,
              null);
      var ffn =
          new FeedForward(
              projection(name(blk + "ffn_up", h + "mlp.c_fc"), config.inner(), hidden),
              config.activation("gelu_new"),
              null,
              projection(name(blk + "ffn_down", h + "mlp.c_proj"), hidden, config.inner()));
      return new Weights.Layer(
          norm(blk + "attn_norm", h + "ln_1"), attention, norm(blk + "ffn_norm", h + "ln_2"), ffn);
    }

    Tensor table(String inGguf, String inTransformers, int rows) {
      return weights.stored().get(name(inGguf, inTransformers) + ".weight", rows, config.hidden());
    }

    Norm norm(String inGguf, String inTransformers) {
      Tensor bias =
          weights.stored().get(name(inGguf, inTransformers) + ".bias", 1, config.hidden());
      return new Norm(table(inGguf, inTransformers, 1), bias, config.epsilon(), true);
    }

    private Projection projection(String name, int rows, int columns) {
      return new Projection(
          weights.rounded(matrix(name, rows, columns)),
          weights.stored().get(name + ".bias", 1, rows));
    }

    private Tensor matrix(String name, int outputs, int inputs) {
      return config.storesInputsAsRows()
          ? weights.stored().get(name + ".weight", inputs, outputs).transposed()
          : weights.stored().get(name + ".weight", outputs, inputs);
    }

    private String name(String inGguf, String inTransformers) {
      return weights.name(
          inGguf, (weights.stored().has("wte.weight") ? "" : "transformer.") + inTransformers);
    }
  }
}
