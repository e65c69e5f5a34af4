package dev.adder.model;

import static dev.adder.model.Family.GgufRotary.NONE;
import static dev.adder.model.Family.Window.IF_SWITCHED_ON;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Output;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Map;

/** BERT and RoBERTa as encoders: attention in both directions, and a layer norm after each add. */
final class Bert implements Architecture {
  private static final Family ROBERTA = family("roberta");
  static final List<Family> FAMILIES = List.of(family("bert"), ROBERTA);
  // A whole text goes through in one batch.
  private static final int MAX_POSITIONS = 2048;
  private static final int GGUF_MEAN = 1;
  private static final int GGUF_FIRST = 2;

  private static Family family(String name) {
    return Family.of(new Bert(), NONE, IF_SWITCHED_ON, name)
        .withDefaults(Map.of("layer_norm_eps", 1e-12));
  }

  @Override
  public Program describe(Config config, Weights weights) {
    if (!config.keys().text("position_embedding_type", "absolute").equals("absolute"))
      throw config.unsupported("relative positions");
    var parts = new Parts(config, weights);
    Tensor positions = parts.positions();
    var program = Program.builder();
    var x =
        program
            .embed(parts.table("token_embd", "word_embeddings"), positions, 1)
            .norm(parts.norm("token_embd_norm", "embeddings.LayerNorm"))
            .asResidual();
    for (int layer = 0; layer < config.layers(); layer++) {
      var block = parts.layer(layer);
      x =
          x.plus(x.plain().attend(block.attention(), null))
              .norm(block.attentionNorm())
              .asResidual();
      x = x.plus(x.plain().feedForward(block.ffn())).norm(block.ffnNorm()).asResidual();
    }
    return program.rows(x, pooling(config, weights.stored().checkpoint()), positions.rows());
  }

  private static Output.Pooling pooling(Config config, Checkpoint checkpoint) {
    Metadata stated = checkpoint.sidecars().json("1_Pooling/config.json");
    int type = config.keys().integer("pooling_type", 0, 99, GGUF_MEAN);
    List<String> modes =
        stated.keys().stream()
            .filter(key -> key.startsWith("pooling_mode_") && stated.flag(key, false))
            .toList();
    String mode =
        stated.text(
            "pooling_mode",
            modes.isEmpty()
                ? "mean"
                : String.join("+", modes)
                    .replace("pooling_mode_", "")
                    .replaceFirst("_tokens?$", ""));
    if (type > GGUF_FIRST || !List.of("mean", "cls").contains(mode))
      throw Status.UNSUPPORTED.error(
          "%s pools its tokens neither by their mean nor by the first. Use another embedding"
              + " model.",
          checkpoint.path());
    return type == GGUF_FIRST || mode.equals("cls") ? Output.Pooling.FIRST : Output.Pooling.MEAN;
  }

  private record Parts(Config config, Weights weights) {
    Weights.Layer layer(int index) {
      String blk = "blk." + index + ".";
      String at = "encoder.layer." + index + ".";
      int hidden = config.hidden();
      Heads heads = config.heads(index).bothWays();
      if (heads.keys() * heads.size() != hidden || heads.group() != 1)
        throw config.unsupported("heads that do not divide its width");
      var attention =
          new ProgramBuilder.AttentionBlock(
              projection(blk + "attn_q", at + "attention.self.query", hidden, hidden),
              projection(blk + "attn_k", at + "attention.self.key", hidden, hidden),
              projection(blk + "attn_v", at + "attention.self.value", hidden, hidden),
              projection(blk + "attn_output", at + "attention.output.dense", hidden, hidden),
              heads,
              null,
              null);
      var ffn =
          new ProgramBuilder.FeedForward(
              projection(blk + "ffn_up", at + "intermediate.dense", config.inner(), hidden),
              config.activation("gelu"),
              null,
              projection(blk + "ffn_down", at + "output.dense", hidden, config.inner()));
      return new Weights.Layer(
          norm(blk + "attn_output_norm", at + "attention.output.LayerNorm"),
          attention,
          norm(blk + "layer_output_norm", at + "output.LayerNorm"),
          ffn);
    }

    Tensor table(String inGguf, String inTransformers) {
      return weights
          .stored()
          .get(
              name(inGguf, "embeddings." + inTransformers) + ".weight",
              StoredTensors.ANY,
              config.hidden());
    }

    // Every token is of the first type, so that type's row is added to the positions once.
    Tensor positions() {
      Tensor stored = table("position_embd", "position_embeddings");
      float[] type = table("token_types", "token_type_embeddings").values();
      int first =
          config.family().equals(ROBERTA)
              ? config.keys().integer("pad_token_id", 0, stored.rows() - 2, 1) + 1
              : 0;
      int rows = Math.min(stored.rows() - first, MAX_POSITIONS);
      float[] sums = new float[rows * type.length];
      for (int row = 0; row < rows; row++) {
        float[] position = stored.slice(first + row, 1).values();
        for (int i = 0; i < type.length; i++) sums[row * type.length + i] = position[i] + type[i];
      }
      return Tensor.ofFloats(stored.name(), rows, sums);
    }

    Norm norm(String inGguf, String inTransformers) {
      String name = name(inGguf, inTransformers);
      // The first checkpoints have TensorFlow's names for these.
      boolean old = weights.stored().has(name + ".gamma");
      return new Norm(
          weights.stored().get(name + (old ? ".gamma" : ".weight"), 1, config.hidden()),
          weights.stored().get(name + (old ? ".beta" : ".bias"), 1, config.hidden()),
          config.epsilon(),
          true);
    }

    private Projection projection(String inGguf, String inTransformers, int rows, int columns) {
      return weights.projection(name(inGguf, inTransformers), rows, columns);
    }

    private String name(String inGguf, String inTransformers) {
      return weights.name(
          inGguf,
          (weights.stored().has("embeddings.word_embeddings.weight")
                  ? ""
                  : config.architecture() + ".")
              + inTransformers);
    }
  }
}
