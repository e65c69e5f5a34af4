package dev.adder.model;

import static java.util.Objects.requireNonNull;

import dev.adder.io.Metadata;
import dev.adder.program.Activation;
import dev.adder.program.Mixture;
import dev.adder.program.Norm;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import dev.adder.tensor.Tensor;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** A checkpoint's routers and experts, which it stacks by layer or names one by one. */
record ExpertWeights(Config config, Weights weights) {
  /** GGUF's expert_gating_func for sigmoids. */
  static final int GGUF_SIGMOID = 2;

  private static final int MOST_EXPERTS = 1024;
  private static final int MOST_USED = 32;
  private static final int MOST_GROUPS = 32;

  /** Returns the experts in a layer, or zero in a dense model. */
  int count() {
    return config
        .keys()
        .integer(
            config.key("expert_count", "num_local_experts", "num_experts", "n_routed_experts"),
            0,
            MOST_EXPERTS,
            0);
  }

  boolean areIn(int layer) {
    return count() > 0
        && config.family().experts() != null
        && weights.stored().has(routerName(layer) + ".weight");
  }

  Projection router(int layer) {
    return weights.projection(routerName(layer), count(), config.hidden());
  }

  /** Returns a mixture of Mixtral or Qwen3. */
  Mixture mixture(int layer) {
    boolean renormalised =
        config.isGguf() && !config.has(Quirk.UNNORMALISED_ROUTING)
            || config.has(Quirk.RENORMALISED_ROUTING)
            || config.keys().flag("norm_topk_prob", false);
    return mixture(
        layer,
        Mixture.Routing.softmax(renormalised),
        config.activation("silu"),
        Activation.IDENTITY);
  }

  Mixture mixture(
      int layer, Mixture.Routing routing, Activation activation, Activation upActivation) {
    String key =
        config.key(
            "expert_feed_forward_length", "moe_intermediate_size", "expert_intermediate_size");
    int inner =
        config.keys().has(key) ? config.keys().integer(key, 1, Config.MAX_WIDTH) : config.inner();
    return new Mixture(
        IntStream.range(0, count()).mapToObj(i -> expert(layer, i, inner)).toList(),
        used(),
        routing,
        activation,
        upActivation);
  }

  /**
   * Returns routing by sigmoids, given the name of the preferences within transformers' block of
   * experts.
   */
  Mixture.Routing sigmoids(int layer, String preferences) {
    return routing(
        layer,
        true,
        config.keys().flag(config.key("expert_weights_norm", "norm_topk_prob"), true),
        preferences);
  }

  /** Does the same for any kind of routing that has DeepSeek's keys. */
  Mixture.Routing routing(int layer, boolean sigmoid, boolean renormalised, String preferences) {
    Metadata keys = config.keys();
    String key = config.key("expert_group_count", "n_group");
    int groups =
        Math.max(
            1,
            keys.text("topk_method", "").equals("greedy")
                ? 1
                : keys.integer(key, 0, MOST_GROUPS, 1));
    int usedGroups =
        groups == 1
            ? 1
            : keys.integer(config.key("expert_group_used_count", "topk_group"), 1, groups);
    if (groups > 1
        && (count() % groups != 0
            || count() < 2 * groups
            || count() / groups * usedGroups < used()))
      throw keys.wrong(key, "a number of equal groups that leave enough experts to choose from");
    String name =
        weights.name(weights.prefix(layer) + "exp_probs_b.bias", block(layer) + preferences);
    float gain =
        (float) keys.positive(config.key("expert_weights_scale", "routed_scaling_factor"), 1);
    return new Mixture.Routing(
        sigmoid,
        renormalised,
        sigmoid && weights.stored().has(name) ? weights.vector(name, count()) : null,
        gain == 1 ? null : Tensor.filled(count(), gain),
        groups,
        usedGroups);
  }

  private int used() {
    return config
        .keys()
        .integer(
            config.key(
                "expert_used_count", "num_experts_per_tok", "top_k_experts", "experts_per_token"),
            1,
            Math.min(count(), MOST_USED));
  }

  /** Returns the expert that every token uses, given its name within transformers' block. */
  ProgramBuilder.FeedForward shared(int layer, String expert) {
    Function<String, String> name =
        role ->
            weights.name(
                weights.prefix(layer) + "ffn_" + role + "_shexp",
                block(layer) + expert + "." + role + "_proj");
    return weights.gated(name.apply("gate"), name.apply("up"), name.apply("down"), Activation.SILU);
  }

  /** Adds a layer's feed-forward block, or its mixture and shared experts, as DeepSeek has them. */
  ProgramBuilder.Residual addDenseOrMixed(
      ProgramBuilder.Residual x, Norm norm, int layer, IntFunction<Mixture.Routing> routing) {
    if (!areIn(layer)) return x.plus(x.norm(norm).feedForward(weights.ffn(layer)));
    var shared = x.norm(norm).feedForward(shared(layer, "shared_experts"));
    return x.plusMixture(
            norm,
            router(layer),
            mixture(layer, routing.apply(layer), Activation.SILU, Activation.IDENTITY))
        .plus(shared);
  }

  /** Returns Qwen's shared expert, which has a gate of its own. */
  ProgramBuilder.Branch gatedShared(ProgramBuilder program, ProgramBuilder.Normed x, int layer) {
    var gate =
        x.project(
            weights.projection(
                weights.name(layer, "ffn_gate_inp_shexp", "mlp.shared_expert_gate"),
                1,
                config.hidden()),
            Activation.SIGMOID,
            1);
    return program.gated(x.feedForward(shared(layer, "shared_expert")), gate, 0);
  }

  private Family.ExpertNames names() {
    return requireNonNull(config.family().experts());
  }

  private String block(int layer) {
    return weights.prefix(layer) + names().block();
  }

  private String routerName(int layer) {
    return weights.name(weights.prefix(layer) + "ffn_gate_inp", block(layer) + names().router());
  }

  private Mixture.Expert expert(int layer, int index, int inner) {
    int hidden = config.hidden();
    if (!config.isGguf() && names().layout() == Family.ExpertNames.Layout.ALTERNATING)
      return alternating(block(layer) + "experts.", index, inner);
    if (names().layout() == Family.ExpertNames.Layout.UNGATED) {
      Projection up = part(layer, index, "up", "", inner, hidden);
      return new Mixture.Expert(up, up, part(layer, index, "down", "", hidden, inner));
    }
    boolean isLinears = weights.stored().has(block(layer) + "input_linear.weight");
    String joined =
        weights.name(
            weights.prefix(layer) + "ffn_gate_up_exps.weight",
            block(layer) + (isLinears ? "input_linear.weight" : "experts.gate_up_proj"));
    if (!weights.stored().has(joined))
      return new Mixture.Expert(
          part(layer, index, "gate", "w1", inner, hidden),
          part(layer, index, "up", "w3", inner, hidden),
          part(layer, index, "down", "w2", hidden, inner));
    String down = block(layer) + (isLinears ? "output_linear.weight" : "experts.down_proj");
    // The published Qwen3-VL has a row for each input.
    if (!config.isGguf()
        && !weights.stored().isQuantised(down)
        && inner != hidden
        && weights.stored().hasColumns(down, hidden)) {
      Tensor pair = outputMajor(joined, index, 2 * inner, hidden);
      return new Mixture.Expert(
          new Projection(pair.slice(0, inner), null),
          new Projection(pair.slice(inner, inner), null),
          new Projection(outputMajor(down, index, hidden, inner), null));
    }
    Tensor both = weights.stored().get(joined, 2 * count() * inner, hidden);
    return new Mixture.Expert(
        new Projection(both.slice(2 * index * inner, inner), null),
        new Projection(both.slice((2 * index + 1) * inner, inner), null),
        config.isGguf()
            ? part(layer, index, "down", "w2", hidden, inner)
            : new Projection(stacked(down, index, hidden, inner), null));
  }

  private Projection part(
      int layer, int index, String role, String numbered, int rows, int columns) {
    StoredTensors stored = weights.stored();
    // Early GGUF files of Mixtral have a tensor for each expert too.
    String single =
        weights.name(
                weights.prefix(layer) + "ffn_" + role + "." + index,
                block(layer)
                    + "experts."
                    + index
                    + "."
                    + (names().layout() != Family.ExpertNames.Layout.NUMBERED
                        ? role + "_proj"
                        : numbered))
            + ".weight";
    if (!config.isGguf() || stored.has(single))
      return new Projection(stored.get(single, rows, columns), null);
    String name = weights.prefix(layer) + "ffn_" + role + "_exps";
    return new Projection(
        stacked(name + ".weight", index, rows, columns),
        stored.has(name + ".bias") ? stacked(name + ".bias", index, 1, rows) : null);
  }

  // OpenAI alternates the rows of gate and up. Unless they are MXFP4, its matrices have a row for
  // each input.
  private Mixture.Expert alternating(String at, int index, int inner) {
    Tensor both = outputMajor(at + "gate_up_proj", index, 2 * inner, config.hidden());
    Tensor biases = stacked(at + "gate_up_proj_bias", index, 1, 2 * inner);
    IntFunction<Projection> half =
        which ->
            new Projection(
                both.picked(inner, i -> 2 * i + which),
                Tensor.computed(
                    biases.name(),
                    inner,
                    () -> {
                      float[] all = biases.values();
                      float[] own = new float[inner];
                      for (int i = 0; i < inner; i++) own[i] = all[2 * i + which];
                      return own;
                    }));
    return new Mixture.Expert(
        half.apply(0),
        half.apply(1),
        new Projection(
            outputMajor(at + "down_proj", index, config.hidden(), inner),
            stacked(at + "down_proj_bias", index, 1, config.hidden())));
  }

  @SuppressWarnings("ArgumentSelectionDefectChecker")
  private Tensor outputMajor(String name, int index, int outputs, int inputs) {
    return weights.stored().isQuantised(name)
        ? stacked(name, index, outputs, inputs)
        : stacked(name, index, inputs, outputs)
            .transposed()
            .named(name + " transposed[" + index + "]");
  }

  private Tensor stacked(String name, int index, int rows, int columns) {
    return weights.stored().get(name, count() * rows, columns).slice(index * rows, rows);
  }
}
