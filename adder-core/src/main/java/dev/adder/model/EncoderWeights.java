package dev.adder.model;

import dev.adder.format.Checkpoint;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import dev.adder.program.Readout;
import dev.adder.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * An encoder's tensors by GGUF's names, in either kind of checkpoint. A layer's are relative to it.
 */
final class EncoderWeights {
  // A whole text goes through in one batch.
  private static final int MAX_POSITIONS = 8192;

  private final Config config;
  private final Weights weights;
  private final Map<String, String> storedNames;
  private final String prefix;

  EncoderWeights(Config config, Weights weights) {
    this(config, weights, new HashMap<>(), "");
    Checkpoint checkpoint = weights.stored().checkpoint();
    Stream.concat(checkpoint.tensors().keySet().stream(), checkpoint.unreadable().keySet().stream())
        .filter(_ -> !config.isGguf())
        .forEach(name -> storedNames.put(GgufNames.of(name, config.family()), name));
  }

  private EncoderWeights(
      Config config, Weights weights, Map<String, String> storedNames, String prefix) {
    this.config = config;
    this.weights = weights;
    this.storedNames = storedNames;
    this.prefix = prefix;
  }

  static int maxPositions(int stated) {
    return Math.min(stated, MAX_POSITIONS);
  }

  EncoderWeights layer(int index) {
    return new EncoderWeights(config, weights, storedNames, "blk." + index + ".");
  }

  boolean has(String name) {
    return weights.stored().has(stored(name + ".weight"));
  }

  Tensor table(String name, int rows, int columns) {
    return weights.stored().get(stored(name + ".weight"), rows, columns);
  }

  Tensor table(String name) {
    return table(name, StoredTensors.ANY, config.hidden());
  }

  /** Returns the rows of the positions that tokens get. */
  Tensor positions() {
    Tensor stored = table("position_embd");
    int first = firstPosition(config, stored);
    return stored.slice(first, maxPositions(stored.rows() - first));
  }

  static int firstPosition(Config config, Tensor table) {
    return config.has(Quirk.POSITIONS_AFTER_PADDING) && !config.isGguf()
        ? config.keys().integer("pad_token_id", 0, table.rows() - 2, 1) + 1
        : 0;
  }

  Norm norm(String name) {
    // Some kernels know a layer norm by its bias.
    Tensor bias =
        Objects.requireNonNullElseGet(
            bias(name, config.hidden()), () -> Tensor.filled(config.hidden(), 0));
    return new Norm(table(name, 1, config.hidden()), bias, config.epsilon(), true);
  }

  Projection projection(String name, int rows, int columns) {
    Tensor weight = table(name, rows, columns);
    return new Projection(weights.rounded(weight), bias(name, weight.rows()));
  }

  /** Cuts a projection of the residual stream into equal parts. */
  List<Projection> cut(String name, int parts) {
    Tensor whole = table(name);
    Tensor bias = bias(name, whole.rows());
    int rows = whole.rows() / parts;
    if (rows * parts != whole.rows()) throw config.unsupported("an uneven " + whole.name());
    return IntStream.range(0, parts)
        .mapToObj(
            i ->
                new Projection(
                    weights.rounded(whole.slice(i * rows, rows)),
                    bias == null ? null : bias.part(i * rows, rows)))
        .toList();
  }

  /** Returns a layer of a classifier, which takes a vector as wide as the residual stream. */
  Readout.Dense dense(String name, int rows, Activation activation) {
    return new Readout.Dense(
        new Projection(table(name, rows, config.hidden()), bias(name, rows)), activation);
  }

  ProgramBuilder.AttentionBlock attention(int layer) {
    EncoderWeights own = layer(layer);
    int hidden = config.hidden();
    Heads heads = config.heads(layer).bothWays();
    List<Projection> parts =
        own.has("attn_qkv")
            ? own.cut("attn_qkv", 3)
            : Stream.of("attn_q", "attn_k", "attn_v")
                .map(name -> own.projection(name, hidden, hidden))
                .toList();
    if (heads.keys() * heads.size() != hidden
        || heads.group() != 1
        || parts.getFirst().weight().rows() != hidden)
      throw config.unsupported("heads that do not divide its width");
    return new ProgramBuilder.AttentionBlock(
        parts.get(0),
        parts.get(1),
        parts.get(2),
        own.projection("attn_output", hidden, hidden),
        heads,
        null,
        null);
  }

  /** Returns a block as wide as it is stored, which is gated if there is a factor. */
  ProgramBuilder.FeedForward ffn(
      Projection inner, Activation activation, @Nullable Projection factor) {
    if (factor != null && factor.bias() != null)
      throw config.unsupported("biases in a gated feed-forward block");
    return new ProgramBuilder.FeedForward(
        inner,
        activation,
        factor == null ? null : factor.weight(),
        projection("ffn_down", config.hidden(), inner.weight().rows()));
  }

  private @Nullable Tensor bias(String name, int length) {
    String bias = stored(name + ".bias");
    return weights.stored().has(bias) ? weights.stored().get(bias, 1, length) : null;
  }

  private String stored(String name) {
    return storedNames.getOrDefault(prefix + name, prefix + name);
  }
}
