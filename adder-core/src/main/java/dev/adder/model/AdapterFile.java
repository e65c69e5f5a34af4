package dev.adder.model;

import static java.util.Objects.requireNonNull;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.program.LowRank;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/** A low-rank adapter (LoRA), as PEFT or llama.cpp stores it, mapped until it is closed. */
public final class AdapterFile implements AutoCloseable {
  public static final String CONFIG = "adapter_config.json";
  public static final String WEIGHTS = "adapter_model.safetensors";

  private static final Pattern HALF =
      Pattern.compile(
          "(?:base_model\\.model\\.)?(.+?)\\.(?:weight\\.lora_([ab])|lora_([AB])(?:\\.default)?\\.weight)");
  // Each of these changes what is computed, though the tensors may look like any adapter's.
  private static final List<String> OTHER_METHODS =
      List.of(
          "use_dora",
          "use_qalora",
          "alora_invocation_tokens",
          "layer_replication",
          "target_parameters",
          "arrow_config",
          "adapter.alora.invocation_tokens");

  private final Checkpoint weights;
  private final Metadata settings;
  private final Map<String, LowRank> modules = new LinkedHashMap<>();

  private AdapterFile(Checkpoint weights, Metadata settings) {
    this.weights = weights;
    this.settings = settings;
    if (!settings.text(isGguf() ? "adapter.type" : "peft_type", "").equalsIgnoreCase("lora"))
      throw Status.UNSUPPORTED.error(
          "%s is not a LoRA adapter. Name a folder that PEFT saved, or llama.cpp's GGUF of one.",
          weights.path());
    for (String key : OTHER_METHODS) {
      if (settings.has(key) && !List.of(false, List.of()).contains(settings.get(key)))
        throw merge("uses " + key);
    }
    // These start by changing the model's own weights.
    if (settings.get("init_lora_weights") instanceof String start
        && start.matches("(?i)pissa.*|olora|corda|loftq|lora_ga"))
      throw merge("was started with " + start);
    weights
        .unreadable()
        .keySet()
        .forEach(
            name -> {
              throw merge("has " + name + " in a type of its own");
            });
    weights.tensors().values().forEach(this::read);
    if (modules.isEmpty())
      throw Status.CORRUPT_MODEL.error(
          "%s holds no weights. Save the adapter again.", weights.path());
  }

  /** Opens a folder that PEFT saved, either of its files, or a GGUF. */
  public static AdapterFile open(Path path) {
    boolean isOfFolder = path.toString().matches("(?is).*\\.(safetensors|json)");
    Path folder = isOfFolder ? path.resolveSibling("") : path;
    boolean isPeft = isOfFolder || Files.exists(folder.resolve(CONFIG));
    if (isPeft && !isOfFolder && !Files.exists(folder.resolve(WEIGHTS)))
      throw Status.NOT_FOUND.error(
          "%s has no %s. Have PEFT save the adapter as safetensors.", path, WEIGHTS);
    Metadata config = isPeft ? Metadata.read(folder.resolve(CONFIG)) : null;
    Checkpoint weights =
        !isPeft
            ? Checkpoint.open(path)
            : Checkpoint.openBare(
                path.toString().matches("(?is).*\\.safetensors") ? path : folder.resolve(WEIGHTS));
    try {
      return new AdapterFile(weights, config == null ? weights.metadata() : config);
    } catch (RuntimeException e) {
      weights.close();
      throw e;
    }
  }

  public Checkpoint weights() {
    return weights;
  }

  /** Returns what decides its effect, besides its weights. */
  public List<Float> scales() {
    return modules.values().stream().map(LowRank::scale).toList();
  }

  /**
   * Returns what it adds to each matrix of a checkpoint's program, or throws unless all of it has a
   * place there.
   */
  public Function<Tensor, Optional<LowRank>> fittedTo(Checkpoint model, Program program) {
    var config = new Config(model);
    var byRole = new HashMap<String, String>();
    modules.keySet().forEach(module -> byRole.put(roleOf(module + ".weight", config), module));
    var fitted = new HashMap<Tensor, LowRank>();
    var left = new LinkedHashSet<>(modules.keySet());
    for (Step.Product product : program.products()) {
      for (Tensor matrix :
          program.isLogits(product.output()) ? List.<Tensor>of() : product.matrices()) {
        String module = byRole.get(roleOf(matrix.storedName(), config));
        Tensor stored = model.tensors().get(matrix.storedName());
        if (module == null || stored == null) continue;
        fitted.put(
            matrix, fit(module, matrix, (int) (stored.weights() / matrix.columns()), config));
        left.remove(module);
      }
    }
    if (!left.isEmpty())
      throw Status.UNSUPPORTED.error(
          "%s adapts %s, which is none of the layers' projections in %s. Use the model that it was"
              + " trained on, or merge the two first.",
          weights.path(), left.getFirst(), model.path());
    return matrix -> Optional.ofNullable(fitted.get(matrix));
  }

  @Override
  public void close() {
    weights.close();
  }

  private boolean isGguf() {
    return weights.kind() == Checkpoint.Kind.GGUF;
  }

  private void read(Tensor tensor) {
    Matcher name = HALF.matcher(tensor.name());
    if (!name.matches()) throw merge("also changes " + tensor.name());
    int letter = name.start(name.group(2) == null ? 3 : 2);
    IntFunction<Tensor> half =
        which -> {
          String wanted =
              new StringBuilder(tensor.name())
                  .replace(
                      letter,
                      letter + 1,
                      Character.toString((name.group(2) == null ? 'A' : 'a') + which))
                  .toString();
          Tensor found = weights.tensors().get(wanted);
          if (found == null)
            throw Status.CORRUPT_MODEL.error(
                "%s lacks %s. Save the adapter again.", weights.path(), wanted);
          return found;
        };
    if (name.group(1).equals("token_embd")) throw merge("adapts the embedding");
    int rank = half.apply(0).rows();
    if (rank != half.apply(1).columns())
      throw Status.CORRUPT_MODEL.error(
          "In %s, the halves of %s differ in rank. Save the adapter again.",
          weights.path(), name.group(1));
    if (rank > LowRank.MOST_RANK) throw merge("has a rank over " + LowRank.MOST_RANK);
    modules.put(
        name.group(1),
        new LowRank(half.apply(0), half.apply(1), (float) scale(name.group(1), rank)));
  }

  private double scale(String module, int rank) {
    if (isGguf()) {
      double alpha = settings.number("adapter.lora.alpha", 0);
      return alpha == 0 ? 1 : alpha / rank;
    }
    Metadata patterns = settings.object("alpha_pattern");
    double alpha =
        patterns.keys().stream()
            .filter(key -> names(key, module))
            .findFirst()
            .map(key -> patterns.number(key, 0))
            .orElse(settings.number("lora_alpha", 8));
    return alpha / (settings.flag("use_rslora", false) ? Math.sqrt(rank) : rank);
  }

  // A key is a pattern for the end of a module's name. The file is untrusted, so none may repeat a
  // group or take long.
  private boolean names(String key, String module) {
    if (!key.matches("[\\w.^$|\\\\*+()\\[\\]-]{1,200}")
        || key.matches(".*\\)[*+].*")
        || key.replaceAll("[^*+|]", "").length() > 4
        || module.length() > 200) throw merge("has an intricate alpha_pattern");
    try {
      return module.matches("(.*\\.)?(" + key + ")");
    } catch (PatternSyntaxException e) {
      throw settings.wrong("alpha_pattern", "regular expressions");
    }
  }

  private static String roleOf(String tensor, Config config) {
    return GgufNames.of(tensor.replaceFirst("^(model\\.)?language_model\\.", ""), config.family());
  }

  private LowRank fit(String module, Tensor matrix, int outputs, Config config) {
    LowRank whole = requireNonNull(modules.get(module));
    if (whole.down().columns() != matrix.columns() || whole.up().rows() != outputs)
      throw Status.INVALID_ARGUMENT.error(
          "%s was made for another model: its %s is %,d by %,d, and not %,d by %,d. Use the model"
              + " that it was trained on.",
          weights.path(),
          module,
          whole.up().rows(),
          whole.down().columns(),
          outputs,
          matrix.columns());
    IntUnaryOperator own =
        rowsInOwnOrder(GgufNames.role(roleOf(module + ".weight", config)), config);
    return new LowRank(
        whole.down(),
        whole.up().picked(matrix.rows(), row -> own.applyAsInt(matrix.source().storedRow(row))),
        whole.scale());
  }

  // In most GGUF files the dimensions that turn together are neighbours, and in transformers' half
  // a head apart.
  private IntUnaryOperator rowsInOwnOrder(String role, Config config) {
    if (isGguf() == config.isGguf() || !config.interleavesInGguf() || !role.matches("attn_[qk]"))
      return row -> row;
    int size = config.heads(0).size();
    return isGguf()
        ? row -> row / size * size + row % (size / 2) * 2 + row % size / (size / 2)
        : row -> row / size * size + row % size / 2 + row % 2 * (size / 2);
  }

  private AdderException merge(String reason) {
    return Status.UNSUPPORTED.error(
        "The adapter %s %s, which Adder does not run. Merge it into its model with PEFT's"
            + " merge_and_unload.",
        weights.path(), reason);
  }
}
