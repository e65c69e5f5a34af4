package dev.adder.model;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.format.SentenceModule;
import dev.adder.format.Sidecars;
import dev.adder.io.Metadata;
import dev.adder.program.Activation;
import dev.adder.program.Norm;
import dev.adder.program.Projection;
import dev.adder.program.Readout;
import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Reads how a model pools its rows, and what it then does: from sentence-transformers' modules, or
 * GGUF's keys.
 */
record Readouts(Config config, Weights weights) {
  static final int GGUF_RANK = 4;
  // From the number one on.
  private static final List<Readout.Pooling> GGUF_TYPES =
      List.of(Readout.Pooling.MEAN, Readout.Pooling.FIRST, Readout.Pooling.LAST);

  private record Mode(String name, String flag, Readout.Pooling pooling) {}

  // In the order in which several flags' results are joined.
  private static final List<Mode> MODES =
      List.of(
          new Mode("cls", "cls_token", Readout.Pooling.FIRST),
          new Mode("max", "max_tokens", Readout.Pooling.MAX),
          new Mode("mean", "mean_tokens", Readout.Pooling.MEAN),
          new Mode(
              "mean_sqrt_len_tokens",
              "mean_sqrt_len_tokens",
              Readout.Pooling.SUM_BY_ROOT_OF_LENGTH),
          new Mode(
              "weightedmean", "weightedmean_tokens", Readout.Pooling.MEAN_WEIGHTED_BY_POSITION),
          new Mode("lasttoken", "lasttoken", Readout.Pooling.LAST));

  private static final Map<String, Activation> ACTIVATIONS =
      Map.of(
          "Identity",
          Activation.IDENTITY,
          "Tanh",
          Activation.TANH,
          "ReLU",
          Activation.RELU,
          "GELU",
          Activation.GELU,
          "SiLU",
          Activation.SILU,
          "Sigmoid",
          Activation.SIGMOID);

  static int ggufType(Readout.Pooling pooling) {
    return GGUF_TYPES.indexOf(pooling) + 1;
  }

  static void checkOneLabel(Config config, Tensor classifier) {
    if (classifier.rows() != 1)
      throw Status.UNSUPPORTED.error(
          "%s is a classifier of %d labels, which Adder does not run. A reranker has one.",
          config.keys().source(), classifier.rows());
  }

  /** Returns what the files state, or else the mean. */
  Readout ofEncoder() {
    return stated()
        .orElseGet(() -> new Readout(List.of(Readout.Pooling.MEAN), true, List.of(), false));
  }

  /** Returns nothing for a model that writes text. */
  Optional<Readout> ofDecoder() {
    return new Verdict(config, weights).readout().or(this::stated);
  }

  private Optional<Readout> stated() {
    return config.isGguf() ? inGguf() : inModules();
  }

  private Optional<Readout> inGguf() {
    int type = config.keys().integer("pooling_type", -1, 99, 0);
    if (type > GGUF_TYPES.size())
      throw config.unsupported("the pooling type " + type + " with no classifier");
    var head = new ArrayList<Readout.Layer>();
    int width = config.hidden();
    for (String name : List.of("dense_2", "dense_3")) {
      if (!weights.stored().has(name + ".weight")) continue;
      Projection projection = projection(name, width);
      head.add(new Readout.Dense(projection, Activation.IDENTITY));
      width = projection.weight().rows();
    }
    return type <= 0
        ? Optional.empty()
        : Optional.of(new Readout(List.of(GGUF_TYPES.get(type - 1)), true, head, false));
  }

  private Optional<Readout> inModules() {
    Sidecars files = weights.stored().checkpoint().sidecars();
    List<SentenceModule> modules = SentenceModule.in(files);
    if (modules.isEmpty()) return Optional.empty();
    if (!modules.getFirst().type().equals(SentenceModule.POOLING))
      throw unknown(modules.getFirst());
    Metadata pooling = settings(modules.getFirst());
    var head = new ArrayList<Readout.Layer>();
    var readout =
        new Readout(
            modes(pooling),
            pooling.flag("include_prompt", true),
            head,
            files
                .json("config_sentence_transformers.json")
                .text("model_type", "")
                .equals("CrossEncoder"));
    for (SentenceModule module : modules.subList(1, modules.size())) {
      int width = readout.width(config.hidden());
      switch (module.type()) {
        case "Dense" -> head.add(dense(module, width));
        case "LayerNorm" ->
            head.add(
                new Readout.LayerNorm(
                    new Norm(
                        weights.vector(stored(module, "norm") + ".weight", width),
                        weights.vector(module.nameOf("norm.bias"), width),
                        1e-5f,
                        true)));
        case "Normalize" -> head.add(new Readout.UnitLength());
        case "Dropout" -> {}
        default -> throw unknown(module);
      }
    }
    if (readout.scores() && readout.width(config.hidden()) != 1)
      throw config.unsupported("a head of several scores");
    // Every vector gets unit length anyway.
    if (!readout.scores() && !head.isEmpty() && head.getLast() instanceof Readout.UnitLength)
      head.removeLast();
    return Optional.of(readout);
  }

  private static List<Readout.Pooling> modes(Metadata stated) {
    String key = "pooling_mode";
    List<String> names =
        stated.get(key) instanceof String one
            ? List.of(one)
            : stated.has(key)
                ? stated.list(key, String.class)
                : MODES.stream()
                    .filter(mode -> stated.flag(key + "_" + mode.flag, false))
                    .map(Mode::name)
                    .toList();
    if (names.size() > MODES.size()) throw stated.wrong(key, "a list of different modes");
    return names.isEmpty()
        ? List.of(Readout.Pooling.MEAN)
        : names.stream()
            .map(
                name ->
                    MODES.stream()
                        .filter(mode -> mode.name.equals(name))
                        .findFirst()
                        .orElseThrow(
                            () ->
                                stated.wrong(
                                    key, "among " + MODES.stream().map(Mode::name).toList()))
                        .pooling)
            .toList();
  }

  private Readout.Dense dense(SentenceModule module, int width) {
    Metadata stated = settings(module);
    String function = stated.text("activation_function", "Tanh").replaceFirst(".*\\.", "");
    Activation activation = ACTIVATIONS.get(function);
    if (activation == null)
      throw config.unsupported("the activation " + function + " in " + module.folder());
    if (stated.flag("use_residual", false)
        || !stated.text("module_input_name", "sentence_embedding").equals("sentence_embedding"))
      throw config.unsupported("a Dense module that takes more than the pooled vector");
    return new Readout.Dense(projection(stored(module, "linear"), width), activation);
  }

  private Projection projection(String name, int columns) {
    Tensor weight = weights.stored().get(name + ".weight", StoredTensors.ANY, columns);
    return new Projection(
        weight,
        weights.stored().has(name + ".bias")
            ? weights.vector(name + ".bias", weight.rows())
            : null);
  }

  private String stored(SentenceModule module, String layer) {
    if (!weights.stored().has(module.nameOf(layer + ".weight")))
      throw lacking(module, "model.safetensors");
    return module.nameOf(layer);
  }

  Metadata settings(SentenceModule module) {
    Sidecars files = weights.stored().checkpoint().sidecars();
    if (module.folder().isEmpty() || !files.has(module.config()))
      throw lacking(module, Sidecars.CONFIG);
    return files.json(module.config());
  }

  private AdderException lacking(SentenceModule module, String file) {
    return Status.UNSUPPORTED.error(
        "%s lists a %s module, but has no %s. Download the whole model again with `adder pull`, or"
            + " use another.",
        weights.stored().checkpoint().path(), module.type(), module.nameOf(file));
  }

  private AdderException unknown(SentenceModule module) {
    return Status.UNSUPPORTED.error(
        "%s lists the module %s in modules.json, which Adder does not run there, so its vectors"
            + " would be wrong. Use another embedding model.",
        weights.stored().checkpoint().path(), module.type());
  }
}
