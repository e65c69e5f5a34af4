package dev.adder.model;

import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.program.DraftHead;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Step;
import dev.adder.tensor.Similarity;
import dev.adder.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BinaryOperator;
import java.util.function.IntUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * An EAGLE-3 head, as its authors, the speculators library or llama.cpp save it: one layer of
 * Llama, whose state is fused from three depths of the model, with a short vocabulary of its own.
 */
public final class Eagle3 {
  private static final String LAYER = "transformer_layer_config";
  private static final String DEPTHS = "eagle_aux_hidden_state_layer_ids";

  private static final String IN_GGUF = "eagle3";
  private static final int COMPARED_TOKEN = 100;
  private static final double LEAST_LIKENESS = 0.9;

  private Eagle3() {}

  public static boolean isOf(Checkpoint checkpoint) {
    var stored = new StoredTensors(checkpoint);
    return IN_GGUF.equals(checkpoint.metadata().get("general.architecture"))
        || stored.has("midlayer.hidden_norm.weight")
        || stored.has("layers.0.hidden_norm.weight");
  }

  /** Reads a head, for a model of some number of layers. */
  public static DraftHead of(Checkpoint checkpoint, Program model, int layers) {
    Metadata all = checkpoint.metadata();
    Metadata keys = checkpoint.hasGgufNames() ? all.under(IN_GGUF + ".") : all;
    var config = new Config(checkpoint.with(asLlama(keys, checkpoint.hasGgufNames())));
    var stored = new StoredTensors(checkpoint);
    var weights = new Weights(config, stored, UnaryOperator.identity());
    int width = config.hidden();
    List<Integer> possible = model.cuts();
    List<Integer> cuts =
        depths(keys, layers).stream()
            .map(
                depth ->
                    firstStep(depth, model)
                        .flatMap(
                            first ->
                                possible.stream().filter(cut -> cut <= first).max(Integer::compare))
                        .orElseThrow(() -> DraftHead.ofAnotherModel(checkpoint.path())))
            .sorted()
            .toList();
    Tensor embedding = embedding(weights, width, model);
    if (!stored.hasColumns("fc.weight", cuts.size() * model.hiddenSize())
        || embedding.columns() != width
        || embedding.rows() < model.tokens()) throw DraftHead.ofAnotherModel(checkpoint.path());
    String ownHead = weights.name("output", "lm_head") + ".weight";
    Tensor head =
        stored.has(ownHead)
            ? stored.get(ownHead, StoredTensors.ANY, width)
            : model.matrices().getLast();
    if (head.columns() != width) throw DraftHead.ofAnotherModel(checkpoint.path());
    return new DraftHead(
        layer(
            config, weights, head, keys.flag("norm_before_residual", false), model.maxPositions()),
        embedding,
        new DraftHead.Fused(
            cuts, fusion(weights, cuts.size() * model.hiddenSize(), width, model.maxPositions())),
        tokens(stored, head.rows(), model.tokens()));
  }

  private static Metadata asLlama(Metadata keys, boolean isGguf) {
    if (!isGguf)
      return (keys.has(LAYER) ? keys.object(LAYER) : keys)
          .with("model_type", "llama")
          .with("layer_types", List.of())
          .with("use_sliding_window", false);
    var renamed = new HashMap<String, Object>(Map.of("general.architecture", "llama"));
    keys.values().forEach((key, value) -> renamed.put("llama." + key, value));
    return new Metadata(keys.source(), renamed);
  }

  // A head's own table is mostly a copy of the model's, which a device has already.
  private static Tensor embedding(Weights weights, int width, Program model) {
    String name = weights.name("token_embd", "embed_tokens") + ".weight";
    Tensor models = model.stepsOf(Step.Embed.class).getFirst().tokens();
    if (!weights.stored().has(name)) return models;
    Tensor own = weights.stored().get(name, StoredTensors.ANY, width);
    if (own.columns() != models.columns() || own.rows() != models.rows()) return own;
    int token = Math.min(COMPARED_TOKEN, own.rows() - 1);
    float[] first = own.slice(token, 1).values();
    float[] second = models.slice(token, 1).values();
    return Similarity.cosine(first, second) > LEAST_LIKENESS ? models : own;
  }

  // Where they are in eagle_config, they name the layers whose outputs are meant.
  private static List<Integer> depths(Metadata keys, int layers) {
    String key = keys.has("target_layers") ? "target_layers" : DEPTHS;
    boolean nested = !keys.has(key);
    List<Long> stated = (nested ? keys.object("eagle_config") : keys).list(key, Long.class);
    return stated.isEmpty()
        ? List.of(2, layers / 2, layers - 3)
        : stated.stream().map(id -> Math.clamp(id, -2, layers) + (nested ? 1 : 0)).toList();
  }

  private static Optional<Integer> firstStep(int layer, Program model) {
    return IntStream.range(0, model.steps().size())
        .filter(
            step ->
                layer >= 0
                    && model.steps().get(step).tensors().stream()
                        .anyMatch(tensor -> GgufNames.layer(tensor.storedName()) == layer))
        .boxed()
        .findFirst();
  }

  private static Program fusion(Weights weights, int inputs, int width, int maxPositions) {
    var program = Program.builder();
    var streams = program.input(inputs);
    String norm = weights.name("enc.output_norm", "input_norm");
    return program.rows(
        (weights.stored().has(norm + ".weight")
                ? streams.norm(weights.norm(norm, inputs))
                : streams.plain())
            .project(weights.projection("fc", width, inputs)),
        maxPositions);
  }

  private static Program layer(
      Config config, Weights weights, Tensor head, boolean normsResidual, int maxPositions) {
    String at = weights.stored().has("midlayer.hidden_norm.weight") ? "midlayer." : "layers.0.";
    BinaryOperator<String> name =
        (inGguf, inTransformers) -> weights.name("blk.0." + inGguf, at + inTransformers);
    int width = config.hidden();
    Heads heads = config.heads(0);
    int queries = heads.queries() * heads.size();
    int keys = heads.keys() * heads.size();
    var attention =
        new ProgramBuilder.AttentionBlock(
            weights.projection(name.apply("attn_q", "self_attn.q_proj"), queries, 2 * width),
            weights.projection(name.apply("attn_k", "self_attn.k_proj"), keys, 2 * width),
            weights.projection(name.apply("attn_v", "self_attn.v_proj"), keys, 2 * width),
            weights.projection(name.apply("attn_output", "self_attn.o_proj"), width, queries),
            heads,
            null,
            null);
    var feedForward =
        weights.gated(
            name.apply("ffn_gate", "mlp.gate_proj"),
            name.apply("ffn_up", "mlp.up_proj"),
            name.apply("ffn_down", "mlp.down_proj"),
            config.activation("silu"));
    Norm tokenNorm = weights.norm(name.apply("attn_norm", "input_layernorm"), width);
    Norm stateNorm = weights.norm(name.apply("attn_norm_2", "hidden_norm"), width);
    Norm innerNorm = weights.norm(name.apply("ffn_norm", "post_attention_layernorm"), width);
    var program = Program.builder();
    var joined = program.input(2 * width).normHalves(tokenNorm, stateNorm);
    var x = program.input(width);
    if (normsResidual) x = x.norm(stateNorm).asResidual();
    x = x.plus(joined.plain().attend(attention, Rotaries.of(config, weights)));
    x = x.plus(x.norm(innerNorm).feedForward(feedForward));
    return program.logitsAndRows(
        x.norm(weights.norm(weights.name("output_norm", "norm"), width)), head, x, maxPositions);
  }

  // GGUF names the model's token for each of the head's; other files say how far apart they are.
  private static IntUnaryOperator tokens(StoredTensors stored, int own, int all) {
    boolean isMapped = stored.has("d2t");
    float[] values = isMapped ? stored.get("d2t", 1, own).values() : new float[own];
    for (int i = 0; i < own; i++) {
      if (!isMapped || !stored.checkpoint().hasGgufNames()) values[i] += i;
      if (!(values[i] >= 0 && values[i] < all))
        throw DraftHead.ofAnotherModel(stored.checkpoint().path());
    }
    return i -> (int) values[i];
  }
}
