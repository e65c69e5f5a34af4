package dev.adder.model;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.format.GgufHeader;
import dev.adder.format.SentenceModule;
import dev.adder.format.Sidecars;
import dev.adder.io.Metadata;
import dev.adder.program.Heads;
import dev.adder.program.Mixture;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Readout;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.IntToDoubleFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Says a model of transformers in GGUF's names and keys, as llama.cpp expects them. */
public final class GgufDialect {
  private final Config config;
  private final Program program;
  private final GgufHeader header;
  private final Family.Export export;

  private GgufDialect(Checkpoint source, GgufHeader header) {
    this.header = header;
    config = new Config(source);
    program = Architecture.programOf(source, matrix -> matrix);
    Family.Export known = config.family().export();
    if (known == null)
      throw Status.UNSUPPORTED.error(
          "Adder does not write this architecture as GGUF. Convert %s to .safetensors.",
          source.path());
    export = known;
    if (program.isCausal()
            && program.readout().filter(readout -> !readout.head().isEmpty()).isPresent()
        || program.readout().filter(Readout::scores).isPresent()
            && !SentenceModule.in(source.sidecars()).isEmpty()) throw inexpressible(source);
  }

  private static AdderException inexpressible(Checkpoint source) {
    return Status.UNSUPPORTED.error(
        "%s has settings that GGUF cannot express. Convert it to .safetensors.", source.path());
  }

  /** Translates an {@link CanonicalCheckpoint} checkpoint, adding its keys to a header. */
  public static Checkpoint of(Checkpoint source, GgufHeader header) {
    var dialect = new GgufDialect(source, header);
    var tensors =
        new ArrayList<>(
            source.tensors().values().stream()
                .filter(tensor -> !tensor.name().contains(".experts."))
                .map(dialect::translate)
                .toList());
    dialect.program.mixtures().forEach(mixture -> tensors.addAll(stacks(mixture, source)));
    dialect.describe(tensors);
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
            .with(Checkpoint.Kind.GGUF, tensors);
    if (!outline(Architecture.programOf(result, matrix -> matrix)).equals(outline(dialect.program)))
      throw inexpressible(source);
    return result;
  }

  private static List<Tensor> stacks(Mixture mixture, Checkpoint source) {
    if (!mixture.isUniform()) throw inexpressible(source);
    String layer =
        "blk."
            + GgufNames.layer(
                mixture.experts().getFirst().down().weight().storedName() + ".weight");
    List<String> roles = List.of("gate", "up", "down");
    return IntStream.range(0, roles.size())
        .mapToObj(
            i ->
                Tensor.stacked(
                    layer + ".ffn_" + roles.get(i) + "_exps.weight",
                    mixture.experts().stream().map(expert -> expert.matrices().get(i)).toList()))
        .toList();
  }

  // llama.cpp rotates neighbouring dimensions together, in most models.
  private Tensor translate(Tensor tensor) {
    Tensor named = tensor.named(GgufNames.of(tensor.name(), config.family()));

    if (named.name().equals("position_embd.weight") && !program.isCausal())
      return named
          .slice(EncoderWeights.firstPosition(config, named), program.maxPositions())
          .named(named.name());
    if (!config.interleavesInGguf()
        || !List.of("attn_q", "attn_k").contains(GgufNames.role(tensor.name()))) return named;
    int size = config.heads(0).size();
    IntUnaryOperator from = i -> i / size * size + i % size / 2 + i % 2 * (size / 2);
    if (tensor.rows() > 1) return named.picked(tensor.rows(), from);
    float[] values = tensor.values();
    return vector(named.name(), values.length, i -> values[from.applyAsInt(i)]);
  }

  private void describe(List<Tensor> tensors) {
    Heads heads = config.heads(0);
    Norm norm =
        program.steps().getLast() instanceof Step.Normalise last
            ? last.norm()
            : program.linears().getLast().norm();
    header.put("general.architecture", export.name());
    put("block_count", config.layers());
    put("context_length", program.maxPositions());
    put("embedding_length", config.hidden());
    for (Mixture mixture : program.mixtures()) {
      put("expert_count", mixture.experts().size());
      put("expert_used_count", mixture.used());
      put("expert_feed_forward_length", mixture.inner());
    }
    put(
        "feed_forward_length",
        !program.mixtures().isEmpty()
            ? config.inner()
            : program.linears().reversed().stream()
                .filter(step -> step.products().getFirst().accumulate())
                .findFirst()
                .orElseThrow()
                .input()
                .width());
    put("vocab_size", program.embeddedTokens());
    put("attention.head_count", heads.queries());
    put("attention.head_count_kv", heads.keys());
    put("attention.key_length", heads.size());
    put("attention.value_length", heads.size());
    put(
        norm != null && norm.centred()
            ? "attention.layer_norm_epsilon"
            : "attention.layer_norm_rms_epsilon",
        config.epsilon());
    if (heads.window() != Heads.NO_WINDOW) put("attention.sliding_window", heads.window());
    if (!program.rotaries().isEmpty()) describe(program.rotaries().getFirst(), tensors);
    if (!program.isCausal()) put("attention.causal", false);
    program
        .readout()
        .ifPresent(
            readout ->
                put(
                    "pooling_type",
                    readout.scores()
                        ? Readouts.GGUF_RANK
                        : Readouts.ggufType(readout.pooling().getFirst())));
    new TreeMap<>(export.keys().apply(config, program)).forEach(this::put);
  }

  private void describe(Rotary rotary, List<Tensor> tensors) {
    Metadata scaling = Rotaries.scaling(config);
    double theta = Rotaries.theta(config);
    put("rope.dimension_count", 2 * rotary.pairs());
    put("rope.freq_base", (float) theta);
    String type = Rotaries.type(config);
    if (type.equals("llama3")) {
      float[] plain = Rotaries.plain(theta, 2 * rotary.pairs());
      tensors.add(
          vector(Weights.ROTARY_DIVISORS, plain.length, i -> plain[i] / rotary.frequencies()[i]));
    }
    if (type.equals("linear") || type.equals("yarn")) {
      put("rope.scaling.type", type);
      put("rope.scaling.factor", (float) scaling.number("factor", 1));
    }
    if (type.equals("yarn")) {
      put(
          "rope.scaling.original_context_length",
          scaling.integer("original_max_position_embeddings", 1, 1 << 24, config.maxPositions()));
      for (String edge : List.of("beta_fast", "beta_slow")) {
        if (scaling.has(edge)) put("rope.scaling.yarn_" + edge, (float) scaling.number(edge, 0));
      }
    }
  }

  private void put(String key, Object value) {
    header.put(export.name() + "." + key, value);
  }

  private static Tensor vector(String name, int length, IntToDoubleFunction value) {
    var bytes = ByteBuffer.allocate(4 * length).order(ByteOrder.LITTLE_ENDIAN);
    for (int i = 0; i < length; i++) bytes.putFloat((float) value.applyAsDouble(i));
    return Tensor.of(name, WeightFormat.F32, 1, length, MemorySegment.ofArray(bytes.array()));
  }

  // All that a configuration decides besides the tensors' shapes.
  private static List<Object> outline(Program program) {
    var facts = new ArrayList<Object>();
    program.products().forEach(product -> facts.add(product.activation()));
    program
        .mixtures()
        .forEach(mixture -> facts.add(List.of(mixture.routing(), mixture.activation())));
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
              .mapToDouble(i -> Math.log(rotary.frequencies()[i]))
              .sum();
      facts.add(List.of(rotary.magnitude(), Math.round(100 * logs)));
    }
    return facts;
  }
}
