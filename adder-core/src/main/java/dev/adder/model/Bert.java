package dev.adder.model;

import static dev.adder.model.Family.GgufRotary.NONE;
import static dev.adder.model.Family.Window.IF_SWITCHED_ON;

import dev.adder.Status;
import dev.adder.program.Activation;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import dev.adder.program.Readout;
import dev.adder.program.Rotary;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** BERT, RoBERTa and XLM-R: attention in both directions, and a layer norm after each add. */
final class Bert implements Architecture {
  /** The names that its kin share. */
  static final String TENSORS =
      """
      embeddings.word_embeddings token_embd
      embeddings.position_embeddings position_embd
      embeddings.token_type_embeddings token_types
      embeddings.LayerNorm token_embd_norm
      attention.self.query attn_q
      attention.self.key attn_k
      attention.self.value attn_v
      attention.output.dense attn_output
      attention.output.LayerNorm attn_output_norm
      intermediate.dense ffn_up
      output.dense ffn_down
      output.LayerNorm layer_output_norm
      classifier cls.output
      classifier.out_proj cls.output
      """;

  static final List<Family> FAMILIES =
      List.of(
          family("bert").withTensors("pooler.dense cls"),
          family("roberta", "xlm-roberta", "camembert")
              .with(Quirk.POSITIONS_AFTER_PADDING)
              .withTensors("classifier.dense cls"));

  private static Family family(String... names) {
    return Family.of(new Bert(), NONE, IF_SWITCHED_ON, names)
        .withDefaults(Map.of("layer_norm_eps", 1e-12))
        .withTensors(TENSORS)
        .exportedAs("bert");
  }

  @Override
  public Program describe(Config config, Weights weights) {
    if (!config.keys().text("position_embedding_type", "absolute").equals("absolute"))
      throw config.unsupported("relative positions");
    Tensor positions = new EncoderWeights(config, weights).positions();
    return stack(config, weights, positions.rows(), positions, null, null);
  }

  /** Writes the forward pass, given how it tells positions apart. */
  static Program stack(
      Config config,
      Weights weights,
      int maxPositions,
      @Nullable Tensor positions,
      @Nullable Rotary rotary,
      @Nullable Tensor distanceBias) {
    var parts = new EncoderWeights(config, weights);
    Readout readout = readout(config, weights, parts);
    var program = Program.builder();
    var x =
        embed(program, parts, positions, readout.scores())
            .norm(parts.norm("token_embd_norm"))
            .asResidual();
    for (int layer = 0; layer < config.layers(); layer++) {
      var own = parts.layer(layer);
      x =
          x.plus(x.plain().attend(parts.attention(layer), rotary, distanceBias))
              .norm(own.norm("attn_output_norm"))
              .asResidual();
      x =
          x.plus(x.plain().feedForward(ffn(config, own)))
              .norm(own.norm("layer_output_norm"))
              .asResidual();
    }
    return program.pooled(x, readout, maxPositions);
  }

  private static ProgramBuilder.FeedForward ffn(Config config, EncoderWeights layer) {
    Projection up = layer.projection("ffn_up", StoredTensors.ANY, config.hidden());
    return layer.has("ffn_gate")
        ? layer.ffn(
            layer.projection("ffn_gate", up.weight().rows(), config.hidden()),
            config.activation("silu"),
            up)
        : layer.ffn(up, config.activation("gelu"), null);
  }

  private static ProgramBuilder.Residual embed(
      ProgramBuilder program,
      EncoderWeights parts,
      @Nullable Tensor positions,
      boolean readsPairs) {
    Tensor tokens = parts.table("token_embd");
    if (!parts.has("token_types")) return program.embed(tokens, positions, 1);
    Tensor types = parts.table("token_types");
    // Only in a pair are there tokens of a second type. Otherwise the first's row goes with the
    // positions.
    int used = Math.min(types.rows(), readsPairs ? 2 : 1);
    return used > 1 || positions == null
        ? program.embed(tokens, positions, types.slice(0, used), 1)
        : program.embed(tokens, positions.plusRow(types), 1);
  }

  private static Readout readout(Config config, Weights weights, EncoderWeights parts) {
    if (!parts.has("cls.output")) return new Readouts(config, weights).ofEncoder();
    Readouts.checkOneLabel(config, parts.table("cls.output"));
    if (config.isGguf() && !parts.has("cls"))
      throw Status.UNSUPPORTED.error(
          "%s lacks its pooler, which llama.cpp's converter drops from BERT, so its scores would be"
              + " wrong. Use the model's safetensors.",
          config.keys().source());
    return Readout.scoring(
        Readout.Pooling.FIRST,
        parts.dense("cls", config.hidden(), Activation.TANH),
        parts.dense("cls.output", 1, Activation.IDENTITY));
  }
}
