package dev.adder.model;

import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.program.DraftHead;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Optional;
import java.util.function.IntUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * An EAGLE-3 head, as its authors or the speculators library save it: one layer of Llama, whose
 * state is fused from three depths of the model, with a short vocabulary of its own.
 */
public final class Eagle3 {
  private static final String LAYER = "transformer_layer_config";
  private static final String DEPTHS = "eagle_aux_hidden_state_layer_ids";

  private static final int COMPARED_TOKEN = 100;
  private static final double LEAST_LIKENESS = 0.9;

  private Eagle3() {}

  public static boolean isOf(Checkpoint checkpoint) {
    var stored = new StoredTensors(checkpoint);
    return stored.has("midlayer.hidden_norm.weight") || stored.has("layers.0.hidden_norm.weight");
  }

  /** Reads a head, for a model of some number of layers. */
  public static DraftHead of(Checkpoint checkpoint, Program model, int layers) {
    Metadata keys = checkpoint.metadata();
    var config =
        new Config(
            checkpoint.with(
                (keys.has(LAYER) ? keys.object(LAYER) : keys)
                    .with("model_type", "llama")
                    .with("layer_types", List.of())
                    .with("use_sliding_window", false)));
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
    Tensor embedding = embedding(stored, width, model);
    if (!stored.hasColumns("fc.weight", cuts.size() * model.hiddenSize())
        || embedding.columns() != width
        || embedding.rows() < model.tokens()) throw DraftHead.ofAnotherModel(checkpoint.path());
    String at = stored.has("midlayer.hidden_norm.weight") ? "midlayer." : "layers.0.";
    Tensor head = stored.get("lm_head.weight", StoredTensors.ANY, width);
    return new DraftHead(
        layer(
            config,
            weights,
            at,
            head,
            keys.flag("norm_before_residual", false),
            model.maxPositions()),
        embedding,
        new DraftHead.Fused(
            cuts, fusion(weights, cuts.size() * model.hiddenSize(), width, model.maxPositions())),
        tokens(stored, head.rows(), model.tokens()));
  }

  // A head's own table is mostly a copy of the model's, which a device has already.
  private static Tensor embedding(StoredTensors stored, int width, Program model) {
    Tensor models = model.stepsOf(Step.Embed.class).getFirst().tokens();
    if (!stored.has("embed_tokens.weight")) return models;
    Tensor own = stored.get("embed_tokens.weight", StoredTensors.ANY, width);
    if (own.columns() != models.columns() || own.rows() != models.rows()) return own;
    int token = Math.min(COMPARED_TOKEN, own.rows() - 1);
    float[] first = own.slice(token, 1).values();
    float[] second = models.slice(token, 1).values();
    return dot(first, second) > LEAST_LIKENESS * Math.sqrt(dot(first, first) * dot(second, second))
        ? models
        : own;
  }

  private static double dot(float[] first, float[] second) {
    return IntStream.range(0, first.length).mapToDouble(i -> first[i] * second[i]).sum();
  }

  // Where they are in eagle_config, they name the layers whose outputs are meant.
  private static List<Integer> depths(Metadata keys, int layers) {
    boolean nested = !keys.has(DEPTHS);
    List<Long> stated = (nested ? keys.object("eagle_config") : keys).list(DEPTHS, Long.class);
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
    return program.rows(
        (weights.stored().has("input_norm.weight")
                ? streams.norm(weights.norm("input_norm", inputs))
                : streams.plain())
            .project(weights.projection("fc", width, inputs)),
        maxPositions);
  }

  private static Program layer(
      Config config,
      Weights weights,
      String at,
      Tensor head,
      boolean normsResidual,
      int maxPositions) {
    int width = config.hidden();
    Heads heads = config.heads(0);
    int queries = heads.queries() * heads.size();
    int keys = heads.keys() * heads.size();
    var attention =
        new ProgramBuilder.AttentionBlock(
            weights.projection(at + "self_attn.q_proj", queries, 2 * width),
            weights.projection(at + "self_attn.k_proj", keys, 2 * width),
            weights.projection(at + "self_attn.v_proj", keys, 2 * width),
            weights.projection(at + "self_attn.o_proj", width, queries),
            heads,
            null,
            null);
    var feedForward =
        weights.gated(
            at + "mlp.gate_proj",
            at + "mlp.up_proj",
            at + "mlp.down_proj",
            config.activation("silu"));
    var program = Program.builder();
    Norm stateNorm = weights.norm(at + "hidden_norm", width);
    var joined =
        program.input(2 * width).normHalves(weights.norm(at + "input_layernorm", width), stateNorm);
    var x = program.input(width);
    if (normsResidual) x = x.norm(stateNorm).asResidual();
    x = x.plus(joined.plain().attend(attention, Rotaries.of(config, null)));
    x =
        x.plus(
            x.norm(weights.norm(at + "post_attention_layernorm", width)).feedForward(feedForward));
    return program.logitsAndRows(x.norm(weights.norm("norm", width)), head, x, maxPositions);
  }

  // The file says how far each of its tokens is from the model's.
  private static IntUnaryOperator tokens(StoredTensors stored, int own, int all) {
    float[] offsets = stored.has("d2t") ? stored.get("d2t", 1, own).values() : new float[own];
    for (int i = 0; i < own; i++) {
      if (!(offsets[i] >= -i && offsets[i] < all - i))
        throw DraftHead.ofAnotherModel(stored.checkpoint().path());
    }
    return i -> i + (int) offsets[i];
  }
}
