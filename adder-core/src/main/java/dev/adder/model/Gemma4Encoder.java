package dev.adder.model;

import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.ProgramBuilder.AttentionBlock;
import dev.adder.program.ProgramBuilder.FeedForward;
import dev.adder.program.ProgramBuilder.Normed;
import dev.adder.program.ProgramBuilder.Residual;
import dev.adder.program.Projection;
import dev.adder.program.Rotary;
import dev.adder.tensor.Tensor;
import java.util.function.Function;

/**
 * The encoder of Gemma 4's tower, with layers like its language model's. In the small models, every
 * product's input and output are clamped.
 */
record Gemma4Encoder(TowerWeights weights, int width, ProgramBuilder builder) {
  /** A matrix, with the name that its bounds are under. */
  private record Clamped(String name, Projection projection) {}

  Gemma4Encoder(TowerWeights weights, int width) {
    this(weights, width, Program.builder());
  }

  Program program() {
    Heads plain = weights.heads("num_attention_heads", 12, width);
    var heads = new Heads(plain.queries(), plain.keys(), plain.size(), 1, Heads.NO_WINDOW, false);
    Rotary rotary =
        TowerWeights.axial(
            weights.keys.object("rope_parameters").positive("rope_theta", 100),
            heads.size(),
            Rotary.COLUMN,
            Rotary.LINE);
    var x = builder.input(width);
    for (int layer = 0; layer < weights.layers("num_hidden_layers", 16); layer++) {
      x =
          x.plus(
              attend(x.norm(norm(layer, "ln1", "input_layernorm", width)), layer, heads, rotary),
              norm(layer, "attn_post_norm", "post_attention_layernorm", width),
              1);
      x =
          x.plus(
              feed(x.norm(norm(layer, "ln2", "pre_feedforward_layernorm", width)), layer),
              norm(layer, "ffn_post_norm", "post_feedforward_layernorm", width),
              1);
    }
    return builder.rows(x, Tower.MOST_PATCHES);
  }

  private Residual attend(Normed x, int layer, Heads heads, Rotary rotary) {
    int size = heads.size();
    Clamped query = reordered(linear(layer, "attn_q", "self_attn.q_proj", width, width), size);
    Clamped key = reordered(linear(layer, "attn_k", "self_attn.k_proj", width, width), size);
    Clamped value = linear(layer, "attn_v", "self_attn.v_proj", width, width);
    Clamped output = linear(layer, "attn_out", "self_attn.o_proj", width, width);
    var block =
        new AttentionBlock(
            query.projection,
            key.projection,
            value.projection,
            output.projection,
            heads,
            reordered(norm(layer, "attn_q_norm", "self_attn.q_norm", size)),
            reordered(norm(layer, "attn_k_norm", "self_attn.k_norm", size)),
            Norm.unweighted(size, weights.epsilon("rms_norm_eps")),
            null);
    if (!hasBounds(query)) return builder.alone(x.attend(block, rotary));
    Residual normed = x.asResidual();
    return project(
        builder.attend(
            project(normed, query), project(normed, key), project(normed, value), block, rotary),
        output);
  }

  private Residual feed(Normed x, int layer) {
    Clamped up = linear(layer, "ffn_up", "mlp.up_proj", StoredTensors.ANY, width);
    int inner = up.projection.weight().rows();
    Clamped gate = linear(layer, "ffn_gate", "mlp.gate_proj", inner, width);
    Clamped down = linear(layer, "ffn_down", "mlp.down_proj", width, inner);
    if (!hasBounds(up))
      return builder.alone(
          x.feedForward(
              new FeedForward(
                  gate.projection, weights.activation(), up.projection.weight(), down.projection)));
    Residual normed = x.asResidual();
    return project(project(normed, gate, weights.activation()).times(project(normed, up)), down);
  }

  private boolean hasBounds(Clamped linear) {
    return weights.has(linear.name + ".input_min");
  }

  private Residual project(Residual x, Clamped linear) {
    return project(x, linear, Activation.IDENTITY);
  }

  private Residual project(Residual x, Clamped linear, Activation activation) {
    Function<String, Float> bound = which -> weights.vector(linear.name + which, 1).values()[0];
    return x.clamped(bound.apply(".input_min"), bound.apply(".input_max"), Activation.IDENTITY)
        .plain()
        .project(linear.projection)
        .clamped(bound.apply(".output_min"), bound.apply(".output_max"), activation);
  }

  private Clamped linear(int layer, String inGguf, String inTransformers, int outputs, int inputs) {
    String name = weights.name(layer, inGguf, inTransformers);
    return new Clamped(
        name,
        new Projection(
            weights.matrix(name + weights.name(".weight", ".linear.weight"), outputs, inputs),
            null));
  }

  private Norm norm(int layer, String inGguf, String inTransformers, int length) {
    return Norm.rms(
        weights.vector(weights.name(layer, inGguf, inTransformers) + ".weight", length),
        weights.epsilon("rms_norm_eps"));
  }

  private Clamped reordered(Clamped linear, int size) {
    return new Clamped(
        linear.name,
        new Projection(linear.projection.weight().picked(width, i -> stored(i, size)), null));
  }

  private static Norm reordered(Norm norm) {
    int size = norm.weight().columns();
    return Norm.rms(
        Tensor.computed(
            norm.weight().name(),
            size,
            () -> {
              float[] own = norm.weight().values();
              float[] moved = new float[size];
              for (int i = 0; i < size; i++) moved[i] = own[stored(i, size)];
              return moved;
            }),
        norm.epsilon());
  }

  // Each half of a stored head turns within itself. With the middle quarters exchanged, the halves
  // turn together as usual.
  private static int stored(int dimension, int size) {
    int quarter = dimension % size / (size / 4);
    return dimension + (quarter == 1 ? size / 4 : quarter == 2 ? -size / 4 : 0);
  }
}
