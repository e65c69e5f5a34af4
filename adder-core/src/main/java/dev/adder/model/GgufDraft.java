package dev.adder.model;

import static java.util.Objects.requireNonNull;

import dev.adder.format.GgufHeader;
import dev.adder.io.Metadata;
import dev.adder.program.Heads;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntPredicate;
import java.util.function.IntToDoubleFunction;
import java.util.function.IntUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** The keys and tensors of a GGUF to be, while a family puts in what only it has. */
final class GgufDraft {
  // What llama.cpp divides a frequency by, to stop it.
  private static final float STILL = 1e30f;

  /** Those of the source. */
  final Config config;

  final Program program;
  private final String architecture;
  private final GgufHeader header;
  private final Map<String, Tensor> tensors = new LinkedHashMap<>();

  GgufDraft(Config config, Program program, String architecture, GgufHeader header) {
    this.config = config;
    this.program = program;
    this.architecture = architecture;
    this.header = header.put("general.architecture", architecture);
  }

  void put(String key, Object value) {
    header.put(
        architecture + "." + key,
        value instanceof Double number ? (Object) number.floatValue() : value);
  }

  /** Says that there is no sliding window, where a reader would otherwise assume one. */
  void putZeroForNoWindow() {
    if (config.window(0) == Heads.NO_WINDOW) put("attention.sliding_window", 0);
  }

  void putByLayer(String key, IntUnaryOperator value) {
    put(key, IntStream.range(0, layers()).map(value).toArray());
  }

  void flagByLayer(String key, IntPredicate flag) {
    boolean[] flags = new boolean[layers()];
    for (int layer = 0; layer < flags.length; layer++) flags[layer] = flag.test(layer);
    put(key, flags);
  }

  /** Gives each layer its number of key heads, which is zero if it does not attend. */
  void putKeyHeadsByLayer() {
    int heads = program.attentions().getFirst().heads().keys();
    putByLayer("attention.head_count_kv", layer -> has(layer, "attn_q.weight") ? heads : 0);
  }

  /** Takes the configuration that the rotation was made from. */
  void putRotary(Config own, Rotary rotary) {
    Metadata scaling = Rotaries.scaling(own);
    double theta = Rotaries.theta(own);
    put("rope.dimension_count", 2 * rotary.pairs());
    put("rope.freq_base", theta);
    String type = Rotaries.isLong(own) ? "long" : Rotaries.type(own);
    if (type.equals("llama3") || type.equals("proportional")) {
      float[] plain = Rotaries.plain(theta, 2 * rotary.pairs());
      add(
          vector(
              Weights.ROTARY_DIVISORS,
              plain.length,
              i -> Math.min(STILL, plain[i] / rotary.frequencies()[i])));
    }
    if (type.equals("linear") || type.equals("yarn")) {
      put("rope.scaling.type", type);
      put("rope.scaling.factor", scaling.number("factor", 1));
    }
    if (type.equals("yarn")) {
      put(
          "rope.scaling.original_context_length",
          scaling.integer("original_max_position_embeddings", 1, 1 << 24, own.maxPositions()));
      for (String edge : List.of("beta_fast", "beta_slow")) {
        if (scaling.has(edge)) put("rope.scaling.yarn_" + edge, scaling.number(edge, 0));
      }
      if (scaling.has("truncate"))
        put("rope.scaling.yarn_truncate", scaling.flag("truncate", true));
    }
  }

  List<Tensor> tensors() {
    return List.copyOf(tensors.values());
  }

  int layers() {
    return 1 + tensors.keySet().stream().mapToInt(GgufNames::layer).max().orElse(0);
  }

  /** Returns the layers that have a tensor, given its name within a layer. */
  List<Integer> layersWith(String name) {
    return IntStream.range(0, layers()).filter(layer -> has(layer, name)).boxed().toList();
  }

  boolean has(int layer, String name) {
    return tensors.containsKey(nameIn(layer, name));
  }

  Tensor get(int layer, String name) {
    return requireNonNull(tensors.get(nameIn(layer, name)), name);
  }

  Tensor take(int layer, String name) {
    return requireNonNull(tensors.remove(nameIn(layer, name)), name);
  }

  void add(Tensor tensor) {
    tensors.put(tensor.name(), tensor);
  }

  void add(int layer, String name, Tensor tensor) {
    add(tensor.named(nameIn(layer, name)));
  }

  /** Changes a tensor in each layer that has it. */
  void change(String name, UnaryOperator<Tensor> change) {
    for (int layer : layersWith(name)) add(layer, name, change.apply(get(layer, name)));
  }

  private static String nameIn(int layer, String name) {
    return "blk." + layer + "." + name;
  }

  static Tensor vector(String name, int length, IntToDoubleFunction value) {
    float[] values = new float[length];
    for (int i = 0; i < length; i++) values[i] = (float) value.applyAsDouble(i);
    return Tensor.ofFloats(name, 1, values);
  }

  /** Returns a matrix with its rows in another order, or a vector with its values so. */
  static Tensor reordered(Tensor tensor, IntUnaryOperator from) {
    return tensor.rows() > 1 ? tensor.picked(tensor.rows(), from) : withColumns(tensor, from);
  }

  /** Returns a tensor whose columns can be taken apart, which a quantised one's cannot. */
  static Tensor unquantised(Tensor tensor) {
    return tensor.format().isQuantised() ? withColumns(tensor, column -> column) : tensor;
  }

  /** Returns a tensor with its columns in another order, in FP32 if it was quantised. */
  static Tensor withColumns(Tensor tensor, IntUnaryOperator from) {
    return Tensor.computed(
        tensor.name(),
        tensor.format().isQuantised() ? WeightFormat.F32 : tensor.format(),
        tensor.rows(),
        tensor.columns(),
        (values, row) -> {
          float[] stored = new float[values.length];
          new RowDecoder(tensor).decode(row, stored);
          for (int i = 0; i < values.length; i++) values[i] = stored[from.applyAsInt(i)];
        });
  }
}
