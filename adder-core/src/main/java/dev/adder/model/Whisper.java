package dev.adder.model;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.ProgramBuilder.AttentionBlock;
import dev.adder.program.ProgramBuilder.FeedForward;
import dev.adder.program.Projection;
import dev.adder.tensor.Narrowing;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.List;
import java.util.function.UnaryOperator;

/**
 * Whisper, as three programs. The encoder reads a window of sound, the projector turns its rows
 * into every layer's keys and values, and the decoder finds those in its pages, after the room for
 * its text.
 */
public final class Whisper {
  /** How many frames of the spectrogram go into a row of the encoder, which moves on by two. */
  public static final int FRAMES_A_ROW = 5;

  static final List<Family> FAMILIES =
      List.of(
          Family.of(
              (_, _) -> {
                throw onlyTranscribes();
              },
              Family.GgufRotary.NONE,
              Family.Window.IF_SWITCHED_ON,
              "whisper"));

  // Whole pages.
  private static final int PROJECTED_TOGETHER = 512;
  private static final float EPSILON = 1e-5f;
  private static final float SILENCES_GELU = -1000;

  private final Config config;
  private final Metadata keys;
  private final StoredTensors stored;
  private final Weights weights;
  private final int width;

  public Whisper(Checkpoint checkpoint) {
    this(checkpoint, UnaryOperator.identity());
  }

  private Whisper(Checkpoint checkpoint, UnaryOperator<Tensor> narrowing) {
    config = new Config(checkpoint);
    keys = config.keys();
    stored = new StoredTensors(checkpoint);
    weights = new Weights(config, stored, narrowing);
    width = keys.integer("d_model", 1, 8192);
    if (keys.flag("scale_embedding", false)) throw config.unsupported("scaled embeddings");
  }

  public static boolean isOf(Checkpoint checkpoint) {
    return new Config(checkpoint).architecture().equals("whisper");
  }

  public static AdderException onlyTranscribes() {
    return Status.UNSUPPORTED.error(
        "The model transcribes speech, and does nothing else. Use `adder transcribe`,"
            + " /v1/audio/transcriptions or Model.transcribe.");
  }

  public int melBands() {
    return keys.integer("num_mel_bins", 1, 512);
  }

  /** Returns the encoder's rows, each of which stands for 20 ms. */
  public int rows() {
    return keys.integer("max_source_positions", 2, 4096);
  }

  public int textPositions() {
    return keys.integer("max_target_positions", 16, 4096);
  }

  public int decoderLayers() {
    return keys.integer("decoder_layers", 1, 1024);
  }

  public Heads decoderHeads() {
    return heads("decoder");
  }

  /** Returns the values of each of the encoder's first input, one row after another. */
  public float[] positions() {
    return stored.get("model.encoder.embed_positions.weight", rows(), width).reshaped(1).values();
  }

  public List<Program> programs() {
    return List.of(encoder(), projector(), decoder());
  }

  /**
   * Takes {@link #positions}, and rows that each hold five frames and then a one if it is the
   * first.
   */
  public Program encoder() {
    stored.get("model.encoder.embed_positions.weight", rows(), width);
    var program = Program.builder();
    var x = program.input(width);
    Projection second =
        new Projection(
            convolution("conv2", width).reshaped(width), vector("model.encoder.conv2.bias"));
    var heard =
        program
            .input(FRAMES_A_ROW * melBands() + 1)
            .plain()
            .project(firstConvolution(), Activation.GELU, 1)
            .plain()
            .project(second, Activation.GELU, 1);
    // A step that adds to the stream has no activation.
    x =
        x.plus(
            heard.through(
                new Projection(
                    Tensor.diagonal(Tensor.filled(width, 1), denseFormat(second.weight())), null)));
    for (int layer = 0; layer < keys.integer("encoder_layers", 1, 1024); layer++) {
      String at = "model.encoder.layers." + layer + ".";
      x =
          x.plus(
              x.norm(norm(at + "self_attn_layer_norm"))
                  .attend(attention(at + "self_attn", heads("encoder").bothWays()), null));
      x = x.plus(x.norm(norm(at + "final_layer_norm")).feedForward(ffn(at)));
    }
    return program.rows(x.norm(norm("model.encoder.layer_norm")).asResidual(), rows());
  }

  /**
   * Takes the encoder's rows, and leaves pages that are laid out as the decoder's. It gives the
   * last layer's keys.
   */
  public Program projector() {
    var program = Program.builder();
    var x = program.input(width);
    ProgramBuilder.Residual last = x;
    for (int layer = 0; layer < decoderLayers(); layer++)
      last = x.plain().leaveKeysAndValues(across(layer));
    return program.rows(last, PROJECTED_TOGETHER);
  }

  public Program decoder() {
    int soundFrom = Math.ceilDiv(textPositions(), PROJECTED_TOGETHER) * PROJECTED_TOGETHER;
    var program = Program.builder();
    Tensor embedding = stored.get("model.decoder.embed_tokens.weight", StoredTensors.ANY, width);
    var x =
        program.embed(
            embedding,
            stored.get("model.decoder.embed_positions.weight", textPositions(), width),
            1);
    for (int layer = 0; layer < decoderLayers(); layer++) {
      String at = "model.decoder.layers." + layer + ".";
      x =
          x.plus(
              x.norm(norm(at + "self_attn_layer_norm"))
                  .attend(attention(at + "self_attn", decoderHeads()), null));
      x =
          x.plus(
              x.norm(norm(at + "encoder_attn_layer_norm"))
                  .attendAcross(across(layer), soundFrom, rows()));
      x = x.plus(x.norm(norm(at + "final_layer_norm")).feedForward(ffn(at)));
    }
    Tensor head =
        stored.has("proj_out.weight")
            ? stored.get("proj_out.weight", embedding.rows(), width)
            : embedding;
    return program.logits(
        x.norm(norm("model.decoder.layer_norm")), weights.rounded(head), 1, soundFrom + rows());
  }

  /**
   * Returns the decoder for the CPU, which multiplies F16 weights in FP32. The published FP32 files
   * were widened from F16, and decoding waits for memory. This reads the weights.
   */
  public Program narrowedDecoder() {
    return new Whisper(stored.checkpoint(), Narrowing::ifExact)
        .decoder()
        .withRoundedCache(decoder().cacheType());
  }

  // Gives the three frames that the second convolution reads, in the order of its weights. The
  // first row's earliest is its padding.
  private Projection firstConvolution() {
    int bands = melBands();
    Tensor taps = convolution("conv1", bands).reshaped(width);
    Tensor biases = vector("model.encoder.conv1.bias");
    Tensor matrix =
        Tensor.computed(
            taps.name(),
            denseFormat(taps),
            3 * width,
            FRAMES_A_ROW * bands + 1,
            (row, output) -> {
              float[] own = new float[3 * bands];
              new RowDecoder(taps).decode(output / 3, own);
              for (int i = 0; i < own.length; i++)
                row[(output % 3 + i % 3) * bands + i / 3] = own[i];
              if (output % 3 == 0) row[row.length - 1] = SILENCES_GELU;
            });
    return new Projection(
        matrix,
        Tensor.computed(
            biases.name(),
            3 * width,
            () -> {
              float[] own = biases.values();
              float[] all = new float[3 * width];
              for (int i = 0; i < all.length; i++) all[i] = own[i / 3];
              return all;
            }));
  }

  private Tensor convolution(String name, int inputs) {
    return stored.get("model.encoder." + name + ".weight", width * inputs, 3);
  }

  // One matrix in FP32 would keep a GPU's tensor cores from the whole encoder.
  private static WeightFormat denseFormat(Tensor stored) {
    return stored.format().isQuantised() ? WeightFormat.F32 : stored.format();
  }

  private Heads heads(String side) {
    int count = keys.integer(side + "_attention_heads", 1, width);
    if (width % count != 0 || width / count > Heads.MAX_SIZE)
      throw config.unsupported("heads that do not divide its width");
    int size = width / count;
    return new Heads(count, count, size, (float) Math.pow(size, -0.5), Heads.NO_WINDOW, true);
  }

  private AttentionBlock across(int layer) {
    return attention("model.decoder.layers." + layer + ".encoder_attn", decoderHeads());
  }

  private AttentionBlock attention(String name, Heads heads) {
    return new AttentionBlock(
        weights.projection(name + ".q_proj", width, width),
        weights.projection(name + ".k_proj", width, width),
        weights.projection(name + ".v_proj", width, width),
        weights.projection(name + ".out_proj", width, width),
        heads,
        null,
        null);
  }

  private FeedForward ffn(String layer) {
    int inner = stored.get(layer + "fc1.weight", StoredTensors.ANY, width).rows();
    return new FeedForward(
        weights.projection(layer + "fc1", inner, width),
        config.activation("gelu"),
        null,
        weights.projection(layer + "fc2", width, inner));
  }

  private Norm norm(String name) {
    return new Norm(vector(name + ".weight"), vector(name + ".bias"), EPSILON, true);
  }

  private Tensor vector(String name) {
    return stored.get(name, 1, width);
  }
}
