package dev.adder.model;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.format.Sidecars;
import dev.adder.io.Metadata;
import dev.adder.picture.Filter;
import dev.adder.picture.Patches;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder.FeedForward;
import dev.adder.program.Projection;
import dev.adder.program.Rotary;
import dev.adder.tensor.Tensor;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A vision tower's sizes and tensors, under the names of either transformers or an mmproj file. */
final class TowerWeights {
  private static final int WIDEST = 1 << 14;
  private static final List<String> PREFIXES =
      Stream.of("", "model.")
          .flatMap(
              outer ->
                  Stream.of(
                          "",
                          "vision_model.",
                          "vision_tower.",
                          "vision_tower.vision_model.",
                          "visual.")
                      .map(outer::concat))
          .toList();

  /** The language model's configuration. */
  final Config text;

  /** The tower's configuration. */
  final Metadata keys;

  /** That of transformers' whole model, or the mmproj file's keys again. */
  final Metadata outer;

  /** The settings of transformers' image processor, or the mmproj file's keys again. */
  final Metadata processor;

  final int mostTokens;
  final boolean isGguf;

  private final StoredTensors stored;

  TowerWeights(Checkpoint source, Config text, int mostTokens) {
    this.text = text;
    this.mostTokens = mostTokens;
    stored = new StoredTensors(source);
    isGguf = source.hasGgufNames();
    keys =
        isGguf
            ? source.metadata().under("clip.vision.")
            : source.metadata().object("vision_config");
    outer = isGguf ? keys : source.metadata();
    processor = isGguf ? keys : processorOf(source.sidecars());
  }

  private static Metadata processorOf(Sidecars files) {
    Metadata all = files.json("processor_config.json");
    if (all.has("image_processor")) return all.object("image_processor");
    if (!files.has("preprocessor_config.json"))
      throw Status.NOT_FOUND.error(
          "%s lacks preprocessor_config.json, which says how pictures are scaled. Add it, or run"
              + " `adder pull` on the model again.",
          files.place());
    return files.json("preprocessor_config.json");
  }

  /** Returns the projector type or the model type, or "" if there is no tower. */
  static String kindOf(Checkpoint source) {
    Metadata all = source.metadata();
    if (source.hasGgufNames())
      return all.flag("clip.has_vision_encoder", false)
          ? all.text("clip.vision.projector_type", all.text("clip.projector_type", ""))
          : "";
    return all.has("vision_config") ? all.text("model_type").toLowerCase(Locale.ROOT) : "";
  }

  String name(String inGguf, String inTransformers) {
    return isGguf ? inGguf : inTransformers;
  }

  String name(int layer, String inGguf, String inTransformers) {
    return name("v.blk." + layer + "." + inGguf, "encoder.layers." + layer + "." + inTransformers);
  }

  int width(int usual) {
    return keys.integer(name("embedding_length", "hidden_size"), 1, WIDEST, usual);
  }

  int layers(String inTransformers, int usual) {
    return keys.integer(name("block_count", inTransformers), 1, 1024, usual);
  }

  int patchSide(int usual) {
    return keys.integer("patch_size", 1, 64, usual);
  }

  float epsilon(String inTransformers) {
    return (float) keys.positive(name("attention.layer_norm_epsilon", inTransformers), 1e-6);
  }

  /** Returns heads that look both ways, and share out some width. */
  Heads heads(String inTransformers, int usual, int width) {
    int count = keys.integer(name("attention.head_count", inTransformers), 1, width, usual);
    int size = width / count;
    if (width % count != 0 || size % 4 != 0 || size > Heads.MAX_SIZE)
      throw text.unsupported("a vision tower with heads of an unusual size");
    return new Heads(count, count, size, (float) (1 / Math.sqrt(size)), Heads.NO_WINDOW, false);
  }

  Activation activation() {
    return text.activationNamed(
        keys.text("hidden_act", keys.text("hidden_activation", "gelu_pytorch_tanh")));
  }

  /**
   * Returns patches as the processor scales and normalises them. An mmproj file's always have
   * planes.
   */
  Patches patches(int side, int merged, int frames, boolean channelsLast, Filter usual) {
    if (!processor.flag("do_resize", true)
        || !processor.flag("do_rescale", true)
        || processor.flag("do_pan_and_scan", false))
      throw text.unsupported("unusual settings of its image processor");
    return new Patches(
        side,
        merged,
        frames,
        channelsLast && !isGguf,
        filter(usual),
        channels("image_mean", 0),
        channels("image_std", 1));
  }

  private Filter filter(Filter usual) {
    String key = name("image_resize_algo", "resample");
    return switch (String.valueOf(processor.get(key))) {
      case "null" -> usual;
      case "1", "lanczos" -> Filter.LANCZOS;
      case "2", "bilinear" -> Filter.BILINEAR;
      case "3", "bicubic" -> Filter.BICUBIC;
      default -> throw processor.wrong(key, "Lanczos, bilinear or bicubic");
    };
  }

  private List<Double> channels(String key, double neutral) {
    if (!processor.flag("do_normalize", true)) return Collections.nCopies(3, neutral);
    if (!processor.has(key)) return Collections.nCopies(3, 0.5);
    List<Double> values =
        processor.list(key, Number.class).stream().map(Number::doubleValue).toList();
    if (values.size() != 3
        || !values.stream().allMatch(value -> value >= neutral / 1024 && value <= 1024))
      throw processor.wrong(key, "three positive numbers");
    return values;
  }

  boolean has(String name) {
    return stored.has(prefixed(name));
  }

  private String prefixed(String name) {
    return PREFIXES.stream()
        .map(prefix -> prefix + name)
        .filter(stored::has)
        .findFirst()
        .orElse(name);
  }

  Tensor matrix(String name, int rows, int columns) {
    return stored.get(prefixed(name), rows, columns);
  }

  /** Returns a matrix with a row for each output, from a convolution's weights of any shape. */
  Tensor flattened(String name, int outputs, int inputs) {
    Tensor any = stored.checkpoint().tensors().get(prefixed(name));
    return any != null && any.weights() == (long) outputs * inputs && any.columns() < inputs
        ? any.reshaped(outputs)
        : matrix(name, outputs, inputs);
  }

  /** Says whether a matrix takes some number of inputs. */
  boolean takes(String name, int inputs) {
    return stored.hasColumns(prefixed(name + ".weight"), inputs);
  }

  Tensor vector(String name, int length) {
    return matrix(name, 1, length);
  }

  /** Takes {@link StoredTensors#ANY} for as many outputs as are stored. */
  Projection projection(String name, int outputs, int inputs) {
    return biased(name, matrix(name + ".weight", outputs, inputs));
  }

  Projection biased(String name, Tensor matrix) {
    return new Projection(
        matrix, has(name + ".bias") ? vector(name + ".bias", matrix.rows()) : null);
  }

  Norm layerNorm(String name, int width, float epsilon) {
    return new Norm(vector(name + ".weight", width), vector(name + ".bias", width), epsilon, true);
  }

  /** Returns two layers with an activation between them. */
  FeedForward perceptron(
      String first, String second, int inputs, Activation activation, int outputs) {
    Projection inner = projection(first, StoredTensors.ANY, inputs);
    return new FeedForward(
        inner, activation, null, projection(second, outputs, inner.weight().rows()));
  }

  /** Returns the program that adds some projections of a patch to its position's row. */
  static Program embedder(Projection... parts) {
    var program = Program.builder();
    var x = program.input(parts[0].weight().rows());
    var pixels = program.input(parts[0].weight().columns());
    for (Projection part : parts) x = x.plus(pixels.through(part));
    return program.rows(x, Tower.MOST_PATCHES);
  }

  /**
   * Returns a rotation whose first half of pairs turns by one axis, and whose second by the other.
   */
  static Rotary axial(double theta, int size, int first, int second) {
    float[] half = Rotaries.plain(theta, size / 2);
    float[] both = Arrays.copyOf(half, 2 * half.length);
    System.arraycopy(half, 0, both, half.length, half.length);
    return new Rotary(
        both,
        false,
        1,
        IntStream.range(0, both.length).map(pair -> pair < half.length ? first : second).toArray());
  }
}
