package dev.adder.format;

import dev.adder.Status;
import dev.adder.io.ByteReader;
import dev.adder.io.Metadata;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Reads whisper.cpp's model files, and gives their sizes and tensors the names that transformers
 * has.
 */
final class Ggml {
  private static final List<String> SIZES =
      List.of(
          "vocab_size",
          "max_source_positions",
          "d_model",
          "encoder_attention_heads",
          "encoder_layers",
          "max_target_positions",
          "decoder_width",
          "decoder_attention_heads",
          "decoder_layers",
          "num_mel_bins");
  private static final List<String> RENAMINGS =
      """
      .blocks. .layers.
      .cross_attn .encoder_attn
      .attn .self_attn
      .mlp_ln. .final_layer_norm.
      _ln. _layer_norm.
      .query. .q_proj.
      .key. .k_proj.
      .value. .v_proj.
      .out. .out_proj.
      .mlp.0. .fc1.
      .mlp.2. .fc2.
      .ln_post. .layer_norm.
      .ln. .layer_norm.
      .token_embedding. .embed_tokens.
      .positional_embedding .embed_positions.weight
      """
          .lines()
          .toList();
  // Control tokens and timestamps, with 99 languages or with 100.
  private static final int AFTER_START = 6 + 1;
  private static final int LARGE_V3_VOCABULARY = 51_866;
  private static final int BLOCKS_VERSION = 2;
  private static final int LONGEST_NAME = 256;

  private Ggml() {}

  static Checkpoint read(ByteReader file, Arena mapping) {
    file.int32();
    var keys = new HashMap<String, Object>(Map.of("model_type", "whisper"));
    for (String size : SIZES) keys.put(size, (long) file.int32());
    boolean hasOldBlocks = file.int32() / 1000 != BLOCKS_VERSION;
    var sizes = new Metadata(file.file().toString(), keys);
    // The filters are the usual ones.
    if (file.int32() != sizes.number("num_mel_bins", 0) || file.int32() != 201)
      throw Status.UNSUPPORTED.error(
          "%s is in GGML's old format, and no Whisper. Get the model as GGUF.", file.file());
    file.advance(4L * 201 * sizes.integer("num_mel_bins", 1, 512));
    int vocabulary = sizes.integer("vocab_size", 1, 1 << 20);
    int start =
        vocabulary
            - sizes.integer("max_source_positions", 1, 1 << 20)
            - AFTER_START
            - (vocabulary == LARGE_V3_VOCABULARY ? 100 : 99)
            - 1;
    MemorySegment tokens = readVocabulary(file);
    var table = new TensorTable();
    while (file.remaining() > 0) readTensor(file, hasOldBlocks, table);
    return table.finish(
        file.file(),
        Checkpoint.Kind.GGML,
        sizes.with("decoder_start_token_id", (long) start),
        new Sidecars(file.file(), Map.of(Sidecars.GGML_VOCABULARY, tokens)),
        mapping);
  }

  private static MemorySegment readVocabulary(ByteReader file) {
    long start = file.position();
    for (int left = file.int32(); left > 0; left--)
      file.advance(Integer.toUnsignedLong(file.int32()));
    return file.slice("its vocabulary", start, file.position() - start);
  }

  private static void readTensor(ByteReader file, boolean hasOldBlocks, TensorTable table) {
    int rank = file.int32();
    int length = file.int32();
    String type = Gguf.typeName(file.int32());
    if (rank < 1 || rank > 4 || length < 1 || length > LONGEST_NAME)
      throw file.corrupt("a tensor's header is impossible");
    long[] shape = new long[rank];
    for (int i = rank - 1; i >= 0; i--) shape[i] = file.int32();
    String name = "model." + file.text(length);
    for (String pair : RENAMINGS)
      name =
          name.replace(pair.substring(0, pair.indexOf(' ')), pair.substring(pair.indexOf(' ') + 1));
    WeightFormat format =
        Gguf.formatNamed(type)
            .filter(known -> !(known.isQuantised() && hasOldBlocks))
            .orElseThrow(
                () ->
                    Status.UNSUPPORTED.error(
                        "%s has a tensor of type %s that Adder does not read. Quantise it again"
                            + " with a current whisper.cpp.",
                        file.file(), type));
    // The convolutions' biases are stored as columns.
    file.advance(
        table.add(
            file,
            name,
            format,
            rank == 2 && shape[1] == 1 ? new long[] {shape[0]} : shape,
            file.position()));
  }
}
