package dev.adder.model;

import static java.util.Objects.requireNonNull;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.format.GgufHeader;
import dev.adder.format.SentenceModule;
import dev.adder.format.Sidecars;
import dev.adder.program.Heads;
import dev.adder.program.Mixture;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Projection;
import dev.adder.program.Readout;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Says a model of transformers in GGUF's names and keys, as llama.cpp expects them. */
public final class GgufDialect {

  // Frequencies below this turn nothing.
  private static final float SLOWEST = 1e-20f;

  private final Config config;
  private final Program program;
  private final GgufDraft draft;

  private GgufDialect(Checkpoint source, GgufHeader header) {
    config = new Config(source);
    program = Architecture.programOf(source, matrix -> matrix);
    Family.Export export = config.family().export();
    if (export == null || export.name().apply(config).isEmpty())
      throw Status.UNSUPPORTED.error(
          "Adder does not write this architecture as GGUF. Convert %s to .safetensors.",
          source.path());
    if (program.isCausal()
            && program.readout().filter(readout -> !readout.head().isEmpty()).isPresent()
        || program.readout().filter(Readout::scores).isPresent()
            && !SentenceModule.in(source.sidecars()).isEmpty()) throw config.inexpressible();
    draft = new GgufDraft(config, program, export.name().apply(config), header);
    Set<Tensor> ofHead = Set.copyOf(Mtp.tensorsIn(source, program));
    List<Mixture> headsMixtures =
        ofHead.isEmpty() ? List.of() : Mtp.of(source, program, matrix -> matrix).layer().mixtures();
    Set<String> ofExperts =
        Stream.concat(program.mixtures().stream(), headsMixtures.stream())
            .flatMap(mixture -> mixture.experts().stream())
            .flatMap(expert -> expert.projections().stream())
            .flatMap(each -> Stream.of(each.weight(), each.bias()))
            .filter(Objects::nonNull)
            .map(Tensor::storedName)
            .collect(Collectors.toSet());
    for (Tensor tensor : source.tensors().values()) {
      if (!ofExperts.contains(tensor.name())) draft.add(translate(tensor, ofHead.contains(tensor)));
    }
    for (Mixture mixture : program.mixtures())
      stack(mixture, GgufNames.layer(mixture.experts().getFirst().down().weight().storedName()));
    headsMixtures.forEach(mixture -> stack(mixture, config.ownLayers()));
    if (!ofHead.isEmpty()) draft.put("nextn_predict_layers", 1);
    describe();
    if (!program.mixtures().isEmpty()) describe(program.mixtures().getFirst());
    export.finish().accept(draft);
  }

  /** Translates a {@link CanonicalCheckpoint} checkpoint, adding its keys to a header. */
  public static Checkpoint of(Checkpoint source, GgufHeader header) {
    var dialect = new GgufDialect(source, header);
    if (!dialect.program.givesLogits()) EncoderSettings.write(source, header);
    Sidecars files = header.asSidecars(source.path());
    Checkpoint result =
        new Checkpoint(
                source.path(),
                Checkpoint.Kind.GGUF,
                files.gguf(Sidecars.GGUF_HEADER),
                Map.of(),
                Map.of(),
                files,
                source.files(),
                source.mapping())
            .with(Checkpoint.Kind.GGUF, dialect.draft.tensors());
    if (!outline(Architecture.programOf(result, matrix -> matrix)).equals(outline(dialect.program)))
      throw dialect.config.inexpressible();
    return result;
  }

  private void stack(Mixture mixture, int layer) {
    if (!mixture.isUniform()) throw config.inexpressible();
    Mixture.Expert first = mixture.experts().getFirst();

    List<String> roles = List.of("gate", "up", "down");
    // An expert without a gate is its own.
    for (int i = first.gate().equals(first.up()) ? 1 : 0; i < roles.size(); i++) {
      int which = i;
      List<Projection> all =
          mixture.experts().stream().map(expert -> expert.projections().get(which)).toList();
      String name = "ffn_" + roles.get(i) + "_exps";
      draft.add(
          layer,
          name + ".weight",
          Tensor.stacked(name, all.stream().map(Projection::weight).toList()));
      if (all.getFirst().bias() != null)
        draft.add(
            layer,
            name + ".bias",
            Tensor.stacked(name, all.stream().map(each -> requireNonNull(each.bias())).toList()));
    }
  }

  private Tensor translate(Tensor tensor, boolean isOfHead) {
    Tensor named =
        tensor.named(
            isOfHead
                ? Mtp.ggufName(tensor.name(), config.family(), config.ownLayers())
                : GgufNames.of(tensor.name(), config.family()));
    String role = GgufNames.role(named.name());
    if (role.equals("position_embd") && !program.isCausal())
      return named
          .slice(EncoderWeights.firstPosition(config, named), program.maxPositions())
          .named(named.name());
    if (config.has(Quirk.NORMS_LESS_ONE) && role.endsWith("norm") && !role.equals("ssm_norm"))
      return named.mapped(value -> value + 1);
    if (!config.interleavesInGguf() || !List.of("attn_q", "attn_k").contains(role)) return named;
    // llama.cpp rotates neighbouring dimensions together, in most models.
    int size = program.attentions().getFirst().heads().size();
    return GgufDraft.reordered(named, i -> i / size * size + i % size / 2 + i % 2 * (size / 2));
  }

  private void describe() {
    if (program.attentions().isEmpty()) throw config.inexpressible();
    Heads heads = program.attentions().getLast().heads();
    Norm norm =
        program.steps().getLast() instanceof Step.Normalise last
            ? last.norm()
            : program.linears().getLast().norm();
    List<Integer> dense = draft.layersWith("ffn_down.weight");
    draft.put("block_count", draft.layers());
    draft.put("context_length", program.maxPositions());
    draft.put("embedding_length", config.hidden());
    draft.put(
        "feed_forward_length",
        dense.isEmpty()
            ? config.inner()
            : draft.get(dense.getFirst(), "ffn_down.weight").columns());
    draft.put("vocab_size", program.embeddedTokens());
    draft.put("attention.head_count", heads.queries());
    draft.put("attention.head_count_kv", heads.keys());
    draft.put("attention.key_length", heads.size());
    draft.put("attention.value_length", heads.size());
    draft.put(
        norm != null && norm.centred()
            ? "attention.layer_norm_epsilon"
            : "attention.layer_norm_rms_epsilon",
        config.epsilon());
    IntStream.range(0, draft.layers())
        .map(config::window)
        .filter(window -> window != Heads.NO_WINDOW)
        .findFirst()
        .ifPresent(window -> draft.put("attention.sliding_window", window));
    if (!program.rotaries().isEmpty()) draft.putRotary(config, program.rotaries().getFirst());
    if (!program.isCausal()) draft.put("attention.causal", false);
    program
        .readout()
        .ifPresent(
            readout ->
                draft.put(
                    "pooling_type",
                    readout.scores()
                        ? Readouts.GGUF_RANK
                        : Readouts.ggufType(readout.pooling().getFirst())));
  }

  private void describe(Mixture mixture) {
    Mixture.Routing routing = mixture.routing();
    draft.put("expert_count", mixture.experts().size());
    draft.put("expert_used_count", mixture.used());
    draft.put("expert_feed_forward_length", mixture.inner());
    draft.put("expert_group_count", routing.groups());
    draft.put("expert_group_used_count", routing.usedGroups());
    draft.put("leading_dense_block_count", draft.layersWith("ffn_gate_inp.weight").getFirst());
    if (routing.sigmoid()) {
      draft.put("expert_gating_func", ExpertWeights.GGUF_SIGMOID);
      draft.put("expert_weights_norm", routing.renormalised());
    }
    if (config.keys().has("routed_scaling_factor"))
      draft.put("expert_weights_scale", config.keys().positive("routed_scaling_factor", 1));
    for (int layer : draft.layersWith("ffn_up_shexp.weight")) {
      int inner = draft.get(layer, "ffn_up_shexp.weight").rows();
      draft.put("expert_shared_feed_forward_length", inner);
      draft.put("expert_shared_count", config.keys().integer("n_shared_experts", 1, 1024, 1));
    }
  }

  // All that a configuration decides besides the tensors' shapes.
  private static List<Object> outline(Program program) {
    var facts = new ArrayList<Object>();
    program
        .products()
        .forEach(product -> facts.add(List.of(product.activation(), product.scale())));
    for (Mixture mixture : program.mixtures()) {
      Mixture.Routing routing = mixture.routing();
      facts.add(
          List.of(
              mixture.activation(),
              routing.sigmoid(),
              routing.renormalised(),
              routing.groups(),
              routing.usedGroups()));
      if (routing.gains() != null) facts.add(routing.gains().values()[0]);
    }
    program
        .readout()
        .ifPresent(
            readout ->
                facts.add(
                    List.of(
                        readout.pooling(),
                        readout.poolsPrompt(),
                        readout.scores(),
                        readout.head().stream()
                            .map(
                                layer ->
                                    layer instanceof Readout.Dense dense
                                        ? dense.activation()
                                        : layer.getClass())
                            .toList())));
    for (Step.Attention step : program.attentions()) {
      Rotary rotary = step.rotary();
      facts.add(step.heads());
      if (rotary == null) continue;
      double logs =
          IntStream.range(0, rotary.pairs())
              .mapToDouble(i -> Math.log(Math.max(SLOWEST, rotary.frequencies()[i])))
              .sum();
      facts.add(List.of(rotary.magnitude(), Math.round(100 * logs)));
    }
    return facts;
  }
}
