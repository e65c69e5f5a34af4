package dev.adder.model;

import dev.adder.Status;
import dev.adder.picture.Filter;
import dev.adder.picture.Patches;
import dev.adder.picture.Size;
import dev.adder.picture.Tiling;
import dev.adder.program.Heads;
import dev.adder.program.Injection;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.ProgramBuilder.Residual;
import dev.adder.program.Projection;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.List;
import java.util.function.BinaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * The towers of Gemma 3, which sees one square, and of Gemma 4, which keeps a picture's shape. In
 * most, a picture's tokens see each other.
 */
final class GemmaTowers {
  private GemmaTowers() {}

  static Tower third(TowerWeights weights) {
    var siglip = new Siglip(weights, 768, 12);
    int merged =
        weights.isGguf
            ? weights.keys.integer("projector.scale_factor", 1, 64, 4)
            : Math.max(
                1,
                siglip.imageSide(1)
                    / siglip.patchSide()
                    / (int) Math.sqrt(weights.outer.integer("mm_tokens_per_image", 1, 4096, 256)));
    var square = new Size(siglip.imageSide(merged), siglip.imageSide(merged));
    Patches patches = weights.patches(siglip.patchSide(), merged, 1, false, Filter.BILINEAR);
    Tensor gains =
        weights.vector(
            weights.name("mm.soft_emb_norm", "multi_modal_projector.mm_soft_emb_norm") + ".weight",
            siglip.width());
    Tensor matrix =
        weights.matrix(
            weights.name(
                "mm.input_projection.weight", "multi_modal_projector.mm_input_projection_weight"),
            siglip.width(),
            weights.text.hidden());
    if (matrix.format().isQuantised())
      throw weights.text.unsupported("a quantised projection of pictures");
    var program = Program.builder();
    var x =
        program
            .input(siglip.width())
            .norm(
                Norm.rms(
                    weights.isGguf ? gains : gains.mapped(gain -> gain + 1),
                    weights.epsilon("layer_norm_eps")))
            .project(new Projection(matrix.transposed(), null));
    return new Tower(
        new Tower.Markers("<start_of_image>", "<start_of_image>", "<image_soft_token>"),
        _ -> Tiling.Layout.of("\n\n<start_of_image>", square, "<end_of_image>\n\n"),
        patches,
        siglip.positions(),
        siglip.embedder(),
        siglip.encoder(),
        true,
        program.rows(x, Tower.MOST_PATCHES),
        new Injection(
            0, withinWindow(square.over(patches.cell()).area(), weights.text), false, List.of()));
  }

  static Tower fourth(TowerWeights weights) {
    int width = weights.width(768);
    Patches plain =
        weights.patches(weights.patchSide(16), pooled(weights), 1, true, Filter.BICUBIC);
    // The tower itself takes each value from minus one to one.
    var patches =
        new Patches(
            plain.side(),
            plain.merged(),
            1,
            plain.channelsLast(),
            plain.filter(),
            List.of(0.5, 0.5, 0.5),
            List.of(0.5, 0.5, 0.5));
    Tensor table =
        weights.matrix(
            weights.name("v.position_embd.weight", "patch_embedder.position_embedding_table"),
            StoredTensors.ANY,
            width);
    Program embedder =
        TowerWeights.embedder(
            new Projection(
                weights.flattened(
                    weights.name("v.patch_embd", "patch_embedder.input_proj") + ".weight",
                    width,
                    patches.rowWidth()),
                null));
    var program = Program.builder();
    return ofFourth(
        weights,
        patches,
        halves(table),
        embedder,
        new Gemma4Encoder(weights, width).program(),
        projector(
            weights,
            program,
            program.input(width).plain().project(standardising(weights, width)),
            width));
  }

  /** Returns the tower of Gemma 4 12B, which has no encoder: each token is one large patch. */
  static Tower unified(TowerWeights weights) {
    int width =
        weights.keys.integer(
            weights.name("embedding_length", "mm_embed_dim"), 1, Config.MAX_WIDTH, 3840);
    Patches any =
        weights.patches(weights.patchSide(16) * pooled(weights), 1, 1, true, Filter.BICUBIC);
    var patches =
        new Patches(
            any.side(),
            1,
            1,
            any.channelsLast(),
            any.filter(),
            List.of(0.0, 0.0, 0.0),
            List.of(1.0, 1.0, 1.0));
    BinaryOperator<String> name =
        (inGguf, inTransformers) ->
            weights.name("v." + inGguf, "vision_embedder." + inTransformers);
    Tensor table =
        weights.matrix(
            name.apply("position_embd.weight", "pos_embedding"), StoredTensors.ANY, width);
    var embedder = Program.builder();
    var x = embedder.input(width);
    var pixels =
        embedder
            .input(patches.rowWidth())
            .norm(
                weights.layerNorm(
                    name.apply("patch_norm.1", "patch_ln1"), patches.rowWidth(), 1e-5f))
            .project(
                weights.projection(
                    name.apply("patch_embd", "patch_dense"), width, patches.rowWidth()));
    x =
        x.plus(pixels, weights.layerNorm(name.apply("patch_norm.2", "patch_ln2"), width, 1e-5f), 1)
            .norm(weights.layerNorm(name.apply("patch_norm.3", "pos_norm"), width, 1e-5f))
            .asResidual();
    var program = Program.builder();
    PatchPositions positions =
        weights.isGguf
            ? halves(table)
            : PatchPositions.summed(
                table.picked(table.rows() / 2, i -> 2 * i),
                table.picked(table.rows() / 2, i -> 2 * i + 1));
    return ofFourth(
        weights,
        patches,
        positions,
        embedder.rows(x, Tower.MOST_PATCHES),
        null,
        projector(weights, program, program.input(width), width));
  }

  private static Tower ofFourth(
      TowerWeights weights,
      Patches patches,
      PatchPositions positions,
      Program embedder,
      @Nullable Program encoder,
      Program projector) {
    Config text = weights.text;
    int tokens =
        Math.min(weights.mostTokens, weights.processor.integer("max_soft_tokens", 1, 1120, 280));
    // GGUF has no key for it. The small models, which have an embedding for each layer, are causal
    // throughout.
    boolean looksAhead =
        text.isGguf()
            ? text.keys().integer("embedding_length_per_layer_input", 0, 1024, 0) == 0
            : "vision".equals(text.keys().get("use_bidirectional_attention"));
    return new Tower(
        Tower.Markers.of("<|image|>"),
        picture ->
            Tiling.Layout.of("<|image>", filling(picture, patches.cell(), tokens), "<image|>"),
        patches,
        positions,
        embedder,
        encoder,
        true,
        projector,
        new Injection(0, looksAhead ? withinWindow(tokens, text) : 0, true, List.of()));
  }

  /** Returns the largest size of about the same shape that has at most some cells. */
  private static Size filling(Size picture, int cell, int tokens) {
    double factor = Math.sqrt((double) tokens * cell * cell / picture.area());
    int columns = (int) (factor * picture.width() / cell);
    int lines = (int) (factor * picture.height() / cell);
    int strip =
        Math.min(
            tokens,
            Math.max(picture.width() / picture.height(), picture.height() / picture.width()));
    return (lines == 0
            ? new Size(strip, 1)
            : columns == 0 ? new Size(1, strip) : new Size(columns, lines))
        .times(cell);
  }

  // The kernels look no further ahead than behind.
  private static int withinWindow(int tokens, Config text) {
    if (tokens > text.keys().integer(text.windowKey(), 1, Heads.NO_WINDOW, Heads.NO_WINDOW))
      throw Status.UNSUPPORTED.error(
          "A picture's %d tokens are more than the model's window. Lower --image-tokens.", tokens);
    return tokens;
  }

  private static int pooled(TowerWeights weights) {
    return weights.keys.integer(
        weights.name("projector.scale_factor", "pooling_kernel_size"), 1, 7, 3);
  }

  private static PatchPositions halves(Tensor table) {
    return PatchPositions.summed(
        table.slice(0, table.rows() / 2), table.slice(table.rows() / 2, table.rows() / 2));
  }

  /** Returns {@code (x * sqrt(width) - bias) * scale}. */
  private static Projection standardising(TowerWeights weights, int width) {
    String at = weights.name("v.", "");
    boolean has = weights.has(at + "std_scale");
    Tensor scales = has ? weights.vector(at + "std_scale", width) : Tensor.filled(width, 1);
    Tensor biases = has ? weights.vector(at + "std_bias", width) : Tensor.filled(width, 0);
    return new Projection(
        Tensor.diagonal(scales.mapped(scale -> scale * Math.sqrt(width)), WeightFormat.F32),
        Tensor.computed(
            biases.name(),
            width,
            () -> {
              float[] values = biases.values();
              float[] factors = scales.values();
              for (int i = 0; i < width; i++) values[i] *= -factors[i];
              return values;
            }));
  }

  private static Program projector(
      TowerWeights weights, ProgramBuilder program, Residual x, int width) {
    return program.rows(
        x.norm(Norm.unweighted(width, weights.epsilon("rms_norm_eps")))
            .project(
                weights.projection(
                    weights.name("mm.input_projection", "embed_vision.embedding_projection"),
                    weights.text.hidden(),
                    width)),
        Tower.MOST_PATCHES);
  }
}
