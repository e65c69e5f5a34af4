package dev.adder.model;

import dev.adder.io.Metadata;
import dev.adder.program.DeltaRule;
import dev.adder.program.Norm;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.IntUnaryOperator;

/** Reads a layer of Mamba-2, whose C, B and x are a rule's queries, keys and values. */
final class Mamba {
  private Mamba() {}

  /** Returns GGUF's names for a layer's tensors, given the start of transformers'. */
  static String tensors(String block) {
    return """
    @in_proj ssm_in
    @out_proj ssm_out
    @conv1d ssm_conv1d
    @norm ssm_norm
    @dt_bias ssm_dt.bias
    @A_log ssm_a
    @D ssm_d
    """
        .replace("@", block);
  }

  /** Describes the recurrent layers of a GGUF, in Mamba-2 or as gated delta rules. */
  static void export(GgufDraft draft) {
    List<Integer> layers = draft.layersWith("ssm_a");
    if (layers.isEmpty()) throw draft.config.inexpressible();
    DeltaRule rule = draft.program.stepsOf(Step.Delta.class).getFirst().rule();
    draft.put("ssm.conv_kernel", draft.get(layers.getFirst(), "ssm_conv1d.weight").columns());
    draft.put("ssm.state_size", rule.size());
    draft.put("ssm.group_count", rule.keys());
    draft.put("ssm.time_step_rank", rule.values());
    draft.put("ssm.inner_size", rule.values() * rule.valueSize());
    draft.change("ssm_a", logs -> logs.mapped(log -> -StrictMath.exp(log)));
    if (rule.skips() == null) return;
    for (String name : List.of("ssm_a", "ssm_d"))
      draft.change(name, each -> Tensor.ofFloats(name, rule.values(), each.values()));
    draft.change(
        "ssm_norm.weight", norm -> Tensor.ofFloats(norm.name(), rule.keys(), norm.values()));
    draft.putKeyHeadsByLayer();
  }

  static boolean isIn(Weights weights, int layer, String block) {
    return weights.stored().has(weights.name(layer, "ssm_a", block + "A_log"));
  }

  /** Takes the start of its tensors' names within a layer of transformers. */
  static ProgramBuilder.MambaBlock block(Config config, Weights weights, int layer, String block) {
    BinaryOperator<String> name =
        (inGguf, inTransformers) -> weights.name(layer, "ssm_" + inGguf, block + inTransformers);
    Metadata keys = config.keys();
    int groups = keys.integer(config.key("ssm.group_count", "mamba_n_groups", "n_groups"), 1, 1024);
    int heads =
        keys.integer(config.key("ssm.time_step_rank", "mamba_n_heads", "mamba_num_heads"), 1, 1024);
    int size =
        keys.integer(
            config.key("ssm.state_size", "mamba_d_state", "ssm_state_size"), 1, Config.MAX_WIDTH);
    int channels =
        weights
            .stored()
            .get(name.apply("in", "in_proj") + ".weight", StoredTensors.ANY, config.hidden())
            .rows();
    int inner = (channels - heads) / 2 - groups * size;
    if (!List.of(16, 32, 64, 128).contains(size)
        || heads % groups != 0
        || inner < 1
        || inner % (16 * heads) != 0
        || inner / heads > DeltaRule.MAX_SIZE)
      throw config.unsupported("recurrent heads of an unusual shape");
    if (!keys.list("time_step_limit").isEmpty()
        && !(keys.list("time_step_limit").getFirst() instanceof Number least
            && least.doubleValue() == 0)) throw config.unsupported("limits on its time steps");

    int ofKeys = groups * size;
    int convolved = inner + 2 * ofKeys;
    IntUnaryOperator stored =
        i -> i < ofKeys ? inner + ofKeys + i : i < 2 * ofKeys ? inner + i - ofKeys : i - 2 * ofKeys;
    Tensor whole =
        weights
            .stored()
            .get(
                name.apply("in", "in_proj") + ".weight",
                inner + convolved + heads,
                config.hidden());
    Tensor rates = weights.flat(name.apply("a", "A_log"), heads);
    return new ProgramBuilder.MambaBlock(
        weights.picked(whole, inner, convolved, i -> inner + stored.applyAsInt(i)),
        new Projection(weights.rounded(whole.slice(inner + convolved, heads)), null),
        new Projection(weights.rounded(whole.slice(0, inner)), null),
        weights.taps(
            name.apply("conv1d", "conv1d"),
            convolved,
            keys.integer(config.key("ssm.conv_kernel", "mamba_d_conv", "conv_kernel"), 1, 1024, 4),
            stored),
        DeltaRule.ofMamba(
            groups,
            heads,
            size,
            inner / heads,
            config.isGguf() ? rates : rates.mapped(log -> -StrictMath.exp(log)),
            weights.vector(name.apply("dt.bias", "dt_bias"), heads),
            weights.flat(name.apply("d", "D"), heads)),
        Norm.rms(weights.flat(name.apply("norm", "norm") + ".weight", inner), config.epsilon()),
        weights.projection(name.apply("out", "out_proj"), config.hidden(), inner));
  }
}
