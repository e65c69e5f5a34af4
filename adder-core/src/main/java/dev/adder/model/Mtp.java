package dev.adder.model;

import dev.adder.format.Checkpoint;
import dev.adder.program.DraftHead;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * The head for multi-token prediction that Qwen3.5, GLM and DeepSeek ship: a projection, and one
 * more layer of the model's own kind.
 */
public final class Mtp {
  // A tokenizer's first tokens are its commonest, and all logits would cost more than the layer.
  private static final int FEWEST_GUESSABLE = 32_768;
  private static final int GUESSABLE_SHARE = 4;

  /** Where a kind of checkpoint has the layer, and what it calls the tensors around that. */
  private record Names(
      String root, int layer, String projection, String tokenNorm, String stateNorm, String norm) {
    static Optional<Names> in(Config config, StoredTensors stored) {
      int layer = config.ownLayers();
      String at = config.isGguf() ? "blk." + layer + ".nextn." : "model.layers." + layer + ".";
      String qwen = "model.mtp.";
      return Stream.of(
              new Names(
                  "model.",
                  layer,
                  at + "eh_proj",
                  at + "enorm",
                  at + "hnorm",
                  at + (config.isGguf() ? "shared_head_norm" : "shared_head.norm")),
              new Names(
                  qwen,
                  0,
                  qwen + "fc",
                  qwen + "pre_fc_norm_embedding",
                  qwen + "pre_fc_norm_hidden",
                  qwen + "norm"))
          .filter(names -> stored.has(names.projection + ".weight"))
          .findFirst();
    }
  }

  private static final Map<String, String> IN_GGUF =
      Family.pairsIn(
          """
          eh_proj eh_proj
          fc eh_proj
          enorm enorm
          pre_fc_norm_embedding enorm
          hnorm hnorm
          pre_fc_norm_hidden hnorm
          shared_head.norm shared_head_norm
          output_norm shared_head_norm
          """);

  private Mtp() {}

  public static boolean isIn(Checkpoint checkpoint) {
    var config = new Config(checkpoint);
    return Families.named(config.architecture())
            .filter(family -> family.architecture() instanceof Stack)
            .isPresent()
        && Names.in(config, new StoredTensors(checkpoint)).isPresent();
  }

  /** Says whether a checkpoint is such a head without its model, as llama.cpp can write one. */
  public static boolean isAllOf(Checkpoint checkpoint) {
    return checkpoint.hasGgufNames()
        && isIn(checkpoint)
        && checkpoint.tensors().keySet().stream().noneMatch(name -> GgufNames.layer(name) == 0);
  }

  /** Returns the stored tensors that a checkpoint's head uses, if it has one. */
  public static List<Tensor> tensorsIn(Checkpoint checkpoint, Program model) {
    var used = new LinkedHashSet<Tensor>();
    if (model.givesLogits() && isIn(checkpoint))
      of(new StoredTensors(checkpoint, used::add), model, UnaryOperator.identity());
    return List.copyOf(used);
  }

  /** Returns GGUF's name for one of those, where the head is the layer with some number. */
  static String ggufName(String name, Family family, int layer) {
    String usual = GgufNames.of(name, family).replaceFirst("^blk\\.\\d+\\.", "");
    String own = IN_GGUF.get(usual.replaceFirst("\\.weight$", ""));
    return "blk." + layer + "." + (own == null ? usual : "nextn." + own + ".weight");
  }

  /** Reads a checkpoint's head, for a model whose embedding and last matrix it shares. */
  public static DraftHead of(Checkpoint checkpoint, Program model, UnaryOperator<Tensor> rounding) {
    return of(new StoredTensors(checkpoint), model, rounding);
  }

  private static DraftHead of(StoredTensors stored, Program model, UnaryOperator<Tensor> rounding) {
    Checkpoint checkpoint = stored.checkpoint();
    var config = new Config(checkpoint);
    Names names = Names.in(config, stored).orElseThrow();
    Weights weights = new Weights(config, stored, rounding).under(names.root);
    int width = config.hidden();
    Norm modelsNorm = model.linears().getLast().norm();
    if (modelsNorm == null || modelsNorm.weight().columns() != width)
      throw DraftHead.ofAnotherModel(checkpoint.path());
    var program = Program.builder();
    var joined =
        program
            .input(2 * width)
            .normHalves(weights.norm(names.tokenNorm, width), weights.norm(names.stateNorm, width))
            .plain()
            .project(weights.projection(names.projection, width, 2 * width));
    var state =
        ((Stack) config.family().architecture())
            .layers(program, config, weights)
            .apply(joined, names.layer)
            .norm(stored.has(names.norm + ".weight") ? weights.norm(names.norm, width) : modelsNorm)
            .asResidual();
    Tensor head = model.matrices().getLast();
    int guessable =
        Math.min(
            head.rows(), Math.max(FEWEST_GUESSABLE, head.rows() / GUESSABLE_SHARE / 256 * 256));
    Program layer =
        program.logitsAndRows(state.plain(), head.slice(0, guessable), state, model.maxPositions());
    if (layer.attentions().isEmpty()) throw config.unsupported("a draft head without attention");
    return new DraftHead(
        layer,
        model.stepsOf(Step.Embed.class).getFirst().tokens(),
        new DraftHead.LastLayer(modelsNorm),
        IntUnaryOperator.identity());
  }
}
