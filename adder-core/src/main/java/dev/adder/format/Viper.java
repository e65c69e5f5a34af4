package dev.adder.format;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.adder.Status;
import dev.adder.io.ByteReader;
import dev.adder.io.Metadata;
import dev.adder.tensor.RowSource;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Reads Viper's version 1 files: a Nanbeige in Q4_G64 as unnamed blobs in a fixed order. */
final class Viper {
  static final String MAGIC = "VIPER" + "\0".repeat(11);
  private static final List<String> HEADER =
      List.of(
          "num_hidden_layers",
          "num_loops",
          "hidden_size",
          "intermediate_size",
          "num_attention_heads",
          "num_key_value_heads",
          "head_dim",
          "vocab_size",
          "max_position_embeddings");

  private final ByteReader file;
  private final TensorTable table = new TensorTable();

  private Viper(ByteReader file) {
    this.file = file;
  }

  static Checkpoint read(ByteReader file, Arena mapping) {
    boolean current = file.text(16).equals(MAGIC);
    if (!current || file.int32() != 1) {
      throw Status.UNSUPPORTED.error(
          "%s is not in Viper's version 1 format. Convert the model again with Viper's current"
              + " converter.",
          file.file());
    }
    // Viper fixes the first two in its engine.
    var config =
        new LinkedHashMap<String, Object>(
            Map.of("rms_norm_eps", 1e-5, "rope_theta", 7e7, "model_type", "nanbeige"));
    for (String key : HEADER) config.put(key, Integer.toUnsignedLong(file.int32()));
    var metadata = new Metadata(file.file().toString(), config);
    var reader = new Viper(file);
    reader.readTensors(metadata);
    return reader.table.finish(
        file.file(),
        Checkpoint.Kind.VIPER,
        metadata,
        Sidecars.in(file.file().resolveSibling("")),
        mapping);
  }

  private void readTensors(Metadata config) {
    int layers = config.integer("num_hidden_layers", 1, 1024);
    int passes = config.integer("num_loops", 1, 64);
    int hidden = config.integer("hidden_size", 1, 1 << 20);
    int inner = config.integer("intermediate_size", 1, 1 << 20);
    int headSize = config.integer("head_dim", 1, 1024);
    int queries = config.integer("num_attention_heads", 1, 1024) * headSize;
    int keys = config.integer("num_key_value_heads", 1, 1024) * headSize;
    int vocabulary = config.integer("vocab_size", 1, 1 << 24);
    // Passes after the first repeat its blobs.
    for (int i = 0; i < passes * layers; i++) {
      String layer = "model.layers." + i % layers;
      List<Tensor> matrices =
          List.of(
              quantised(layer + ".self_attn.q_proj", queries, hidden),
              quantised(layer + ".self_attn.k_proj", keys, hidden),
              quantised(layer + ".self_attn.v_proj", keys, hidden),
              quantised(layer + ".self_attn.o_proj", hidden, queries),
              quantised(layer + ".mlp.gate_proj", inner, hidden),
              quantised(layer + ".mlp.up_proj", inner, hidden),
              quantised(layer + ".mlp.down_proj", hidden, inner));
      if (i < layers) matrices.forEach(matrix -> table.add(file, matrix));
    }
    table.add(file, dense("model.embed_tokens", vocabulary, hidden));
    // An older writer left the head in BF16; only the blob's length tells.
    long headBytes = file.slice("lm_head", file.position(), 8).get(JAVA_LONG_UNALIGNED, 0);
    table.add(
        file,
        headBytes == 2L * vocabulary * hidden
            ? dense("lm_head", vocabulary, hidden)
            : quantised("lm_head", vocabulary, hidden));
    table.add(file, dense("model.norm", 1, hidden));
    for (int i = 0; i < passes * layers; i++) {
      for (String norm : List.of(".input_layernorm", ".post_attention_layernorm")) {
        Tensor weight = dense("model.layers." + i % layers + norm, 1, hidden);
        if (i < layers) table.add(file, weight);
      }
    }
  }

  private Tensor dense(String name, int rows, int columns) {
    return Tensor.of(
        name + ".weight", WeightFormat.BF16, rows, columns, blob(name, 2L * rows * columns));
  }

  private Tensor quantised(String name, int rows, int columns) {
    if (columns % 64 != 0)
      throw file.corrupt("the rows of " + name + " are not a multiple of 64 long");
    long groups = (long) rows * columns / 64;
    return new Tensor(
        name + ".weight",
        WeightFormat.Q4_G64,
        rows,
        columns,
        new Planes(blob(name, 32 * groups), blob(name, 2 * groups), columns / 64));
  }

  private MemorySegment blob(String name, long expected) {
    long length = file.slice(name, file.position(), 8).get(JAVA_LONG_UNALIGNED, 0);
    if (length != expected)
      throw file.corrupt(
          name + " has " + Long.toUnsignedString(length) + " bytes where " + expected + " belong");
    MemorySegment bytes = file.slice(name, file.position() + 8, length);
    file.advance(8 + length);
    return bytes;
  }

  /** Gathers separate codes and scales, neighbours sharing a byte, into Q4_G64 blocks. */
  private record Planes(MemorySegment codes, MemorySegment scales, long rowGroups)
      implements RowSource {
    @Override
    public MemorySegment read(int first, int count, MemorySegment scratch) {
      for (long i = 0; i < count * rowGroups; i++) {
        long group = first * rowGroups + i;
        scratch.set(JAVA_SHORT_UNALIGNED, 34 * i, scales.getAtIndex(JAVA_SHORT_UNALIGNED, group));
        for (long part = 0; part < 4; part++) {
          long from = 32 * group + part / 2 * 16 + part % 2 * 4;
          long bytes =
              spread(codes.get(JAVA_INT_UNALIGNED, from))
                  | spread(codes.get(JAVA_INT_UNALIGNED, from + 8)) << 4;
          scratch.set(JAVA_LONG_UNALIGNED, 34 * i + 2 + 8 * part, bytes);
        }
      }
      return scratch.asSlice(0, 34L * count * rowGroups);
    }

    // Gives each of eight nibbles a byte.
    private static long spread(int nibbles) {
      long bits = Integer.toUnsignedLong(nibbles);
      bits = (bits | bits << 16) & 0x0000ffff0000ffffL;
      bits = (bits | bits << 8) & 0x00ff00ff00ff00ffL;
      return (bits | bits << 4) & 0x0f0f0f0f0f0f0f0fL;
    }

    @Override
    public void release(int first, int count) {
      RowSource.contiguous(codes, 32 * rowGroups).release(first, count);
      RowSource.contiguous(scales, 2 * rowGroups).release(first, count);
    }
  }
}
