package dev.adder.model;

import dev.adder.io.Metadata;
import dev.adder.io.Resampling;
import dev.adder.picture.Filter;
import dev.adder.picture.Patches;
import dev.adder.picture.Tiling;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.program.Injection;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder.AttentionBlock;
import dev.adder.program.ProgramBuilder.FeedForward;
import dev.adder.program.ProgramBuilder.Residual;
import dev.adder.program.Projection;
import dev.adder.program.Rotary;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.stream.IntStream;

/**
 * The tower of Qwen3-VL and Qwen3.5. It sees a picture whole, and some of its layers also feed the
 * language model's first ones.
 */
record Qwen3Vl(TowerWeights weights, int width, int merged) {
  private static final String PAD = "<|image_pad|>";
  private static final float EPSILON = 1e-6f;

  static Tower tower(TowerWeights weights) {
    return new Qwen3Vl(
            weights, weights.width(1152), weights.keys.integer("spatial_merge_size", 1, 8, 2))
        .tower();
  }

  private Tower tower() {
    Patches patches =
        weights.patches(
            weights.patchSide(16),
            merged,
            weights.keys.integer("temporal_patch_size", 1, 4, weights.isGguf ? 1 : 2),
            false,
            Filter.BICUBIC);
    int cell = patches.cell();
    int most =
        Math.min(
            Math.min(weights.mostTokens, Tower.MOST_PATCHES / (merged * merged)),
            tokens("max_pixels", "longest_edge", cell, 16_384));
    int fewest = Math.min(most, tokens("min_pixels", "shortest_edge", cell, 64));
    List<Integer> taps = taps();
    return new Tower(
        new Tower.Markers(PAD, "<|vision_start|>" + PAD + "<|vision_end|>", PAD),
        picture -> Tiling.Layout.of("", Tiling.fitted(picture, cell, fewest, most), ""),
        patches,
        PatchPositions.stretched(
            weights.matrix(
                weights.name("v.position_embd", "pos_embed") + ".weight", StoredTensors.ANY, width),
            Resampling::cornerToCorner),
        embedder(patches.rowWidth()),
        encoder(taps),
        false,
        projector(taps),
        new Injection(taps.size(), 0, false, sections()));
  }

  // An mmproj file does not hold these bounds. The usual ones are those of every published model.
  private int tokens(String older, String newer, int cell, int usual) {
    int pixels =
        weights.processor.integer(
            older, 1, 1 << 30, weights.processor.object("size").integer(newer, 1, 1 << 30, 0));
    return pixels == 0 ? usual : Math.max(1, pixels / (cell * cell));
  }

  private List<Integer> taps() {
    List<Boolean> marks = weights.keys.list("is_deepstack_layers", Boolean.class);
    List<Long> listed = weights.keys.list("deepstack_visual_indexes", Long.class);
    List<Integer> taps =
        IntStream.range(0, layers())
            .filter(
                layer -> layer < marks.size() ? marks.get(layer) : listed.contains((long) layer))
            .boxed()
            .toList();
    if (!taps.isEmpty()
        && (taps.size() >= weights.text.layers() || !weights.text.architecture().contains("vl")))
      throw weights.text.unsupported("a tower that feeds more layers than it can");
    return taps;
  }

  private List<Integer> sections() {
    Metadata keys = weights.text.isGguf() ? weights.text.keys() : Rotaries.scaling(weights.text);
    String key = weights.text.key("rope.dimension_sections", "mrope_section");
    List<Integer> sections = keys.list(key, Number.class).stream().map(Number::intValue).toList();
    if (sections.size() < 3) throw keys.wrong(key, "three numbers");
    return sections;
  }

  private int layers() {
    return weights.layers("depth", 27);
  }

  // An mmproj file has a matrix for each of a video's two frames.
  private Program embedder(int inputs) {
    String name = weights.name("v.patch_embd", "patch_embed.proj");
    Projection first = weights.biased(name, weights.flattened(name + ".weight", width, inputs));
    return weights.isGguf
        ? TowerWeights.embedder(
            first, new Projection(weights.flattened(name + ".weight.1", width, inputs), null))
        : TowerWeights.embedder(first);
  }

  private Program encoder(List<Integer> taps) {
    Heads heads = weights.heads("num_heads", 16, width);
    Rotary rotary =
        TowerWeights.axial(
            weights.keys.object("rope_parameters").positive("rope_theta", 10_000),
            heads.size(),
            Rotary.LINE,
            Rotary.COLUMN);
    var program = Program.builder();
    var x = program.input(width);
    var outputs = new ArrayList<Residual>();
    for (int layer = 0; layer < layers(); layer++) {
      String at = weights.name("v.blk.", "blocks.") + layer + ".";
      BinaryOperator<String> name =
          (inGguf, inTransformers) -> at + weights.name(inGguf, inTransformers);
      Projection all = weights.projection(name.apply("attn_qkv", "attn.qkv"), 3 * width, width);
      var attention =
          new AttentionBlock(
              third(all, 0),
              third(all, 1),
              third(all, 2),
              weights.projection(name.apply("attn_out", "attn.proj"), width, width),
              heads,
              null,
              null);
      x =
          x.plus(
              x.norm(weights.layerNorm(name.apply("ln1", "norm1"), width, EPSILON))
                  .attend(attention, rotary));
      x =
          x.plus(
              x.norm(weights.layerNorm(name.apply("ln2", "norm2"), width, EPSILON))
                  .feedForward(
                      weights.perceptron(
                          name.apply("ffn_up", "mlp.linear_fc1"),
                          name.apply("ffn_down", "mlp.linear_fc2"),
                          width,
                          weights.activation(),
                          width)));
      // The stream changes in place, and only a product copies it.
      if (taps.contains(layer))
        outputs.add(
            x.plain()
                .project(
                    new Projection(
                        Tensor.diagonal(
                            Tensor.filled(width, 1),
                            all.weight().format().isQuantised()
                                ? WeightFormat.F16
                                : all.weight().format()),
                        null)));
    }
    outputs.addFirst(
        x.norm(weights.layerNorm(weights.name("v.post_ln", "merger.norm"), width, EPSILON))
            .asResidual());
    return program.rows(outputs, Tower.MOST_PATCHES);
  }

  private Projection third(Projection all, int which) {
    return new Projection(
        all.weight().slice(which * width, width),
        all.bias() == null ? null : all.bias().part(which * width, width));
  }

  private Program projector(List<Integer> taps) {
    int inputs = width * merged * merged;
    var program = Program.builder();
    var outputs = new ArrayList<Residual>();
    outputs.add(
        program.alone(
            program
                .input(inputs)
                .plain()
                .feedForward(
                    merger(
                        weights.name("mm.0", "merger.linear_fc1"),
                        weights.name("mm.2", "merger.linear_fc2")))));
    for (int i = 0; i < taps.size(); i++) {
      String at = weights.name("v.deepstack." + taps.get(i), "deepstack_merger_list." + i) + ".";
      String linear = at + weights.name("fc", "linear_fc");
      outputs.add(
          program.alone(
              program
                  .input(inputs)
                  .norm(weights.layerNorm(at + "norm", inputs, EPSILON))
                  .feedForward(merger(linear + 1, linear + 2))));
    }
    return program.rows(outputs, Tower.MOST_PATCHES);
  }

  private FeedForward merger(String first, String second) {
    return weights.perceptron(
        first, second, width * merged * merged, Activation.GELU, weights.text.hidden());
  }
}
