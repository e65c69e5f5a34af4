package dev.adder.model;

import static dev.adder.model.Family.GgufRotary.HALVES;
import static dev.adder.model.Family.Window.EVERY_LAYER;
import static dev.adder.model.Quirk.LONG_ROPE;
import static dev.adder.model.Quirk.PARTIAL_ROTARY;

import dev.adder.program.Heads;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import dev.adder.program.Rotary;
import dev.adder.tensor.Tensor;
import java.util.List;

/** Phi-3 and Phi-4: Llama with Q, K and V in one tensor, and the gate and up in another. */
final class Phi3 implements Architecture {

  static final List<Family> FAMILIES =
      List.of(
          Family.of(new Phi3(), HALVES, EVERY_LAYER, "phi3")
              .with(PARTIAL_ROTARY, LONG_ROPE, Quirk.STRIPS_AFTER_SPECIAL_TOKENS)
              .exportedAs("phi3", Phi3::export));

  @Override
  public Program describe(Config config, Weights weights) {
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotary = Rotaries.of(config, weights);
    var x = program.embed(embedding, null, 1);
    for (int layer = 0; layer < config.layers(); layer++) {
      x =
          x.plus(
              x.norm(weights.attentionNorm(layer))
                  .attend(attention(config, weights, layer), rotary));
      x = x.plus(x.norm(weights.ffnNorm(layer)).feedForward(weights.joinedFfn(layer)));
    }
    return program.logits(
        x.norm(weights.finalNorm()), weights.head(embedding), 1, config.maxPositions());
  }

  private static void export(GgufDraft draft) {
    Config config = draft.config;
    draft.putZeroForNoWindow();
    draft.put("rope.scaling.original_context_length", Rotaries.trained(config));
    if (!Rotaries.isLong(config)) return;
    Rotary rotary = draft.program.rotaries().getFirst();
    draft.put("context_length", config.statedPositions());
    draft.put("rope.scaling.attn_factor", rotary.magnitude());
    for (String which : List.of("long", "short")) {
      float[] factors = Rotaries.longFactors(config, which, rotary.pairs());
      draft.add(Tensor.ofFloats("rope_factors_" + which + ".weight", 1, factors));
    }
  }

  private static ProgramBuilder.AttentionBlock attention(
      Config config, Weights weights, int layer) {
    Heads heads = config.heads(layer);
    int queries = heads.queries() * heads.size();
    int keys = heads.keys() * heads.size();
    List<Projection> parts =
        weights.cut(
            weights.prefix(layer) + weights.name("attn_qkv", "self_attn.qkv_proj"),
            config.hidden(),
            queries,
            keys,
            keys);
    Projection output =
        weights.projection(
            weights.prefix(layer) + weights.name("attn_output", "self_attn.o_proj"),
            config.hidden(),
            queries);
    return new ProgramBuilder.AttentionBlock(
        parts.get(0), parts.get(1), parts.get(2), output, heads, null, null);
  }
}
