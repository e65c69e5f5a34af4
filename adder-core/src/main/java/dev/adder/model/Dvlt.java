package dev.adder.model;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.program.Activation;
import dev.adder.program.Buffer;
import dev.adder.program.GridBuilder;
import dev.adder.program.GridStep;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;

/**
 * NVIDIA's DVLT: DINOv2 on each view, one block looped within and across the views, and two
 * decoders. The outputs are six ray channels for each pixel of a patch, after five leading rows;
 * and for each pixel the logarithms of its depth and of its confidence less one.
 *
 * @param stages the channels after each doubling of the depth decoder
 */
public record Dvlt(Dinov2 encoder, int decoderWidth, List<Integer> stages) {
  public static final int RAY_CHANNELS = 6;
  private static final String ENCODER = "patch_embed_encoder.";
  private static final int REGISTERS = 4;
  private static final int DECODER_LAYERS = 2;
  private static final int GROUP_CHANNELS = 32;
  private static final int LAST_CHANNELS = 32;
  private static final float EPSILON = 1e-5f;

  /** Takes the sizes from a checkpoint's tensors, since it has no configuration. */
  public static Dvlt of(Checkpoint checkpoint) {
    ToIntFunction<String> length = name -> VisionWeights.stored(checkpoint, name).columns();
    int width = length.applyAsInt(ENCODER + "cls_token");
    int decoder = length.applyAsInt("depth_decoder.proj_in.bias");
    List<Integer> stages =
        IntStream.range(0, 3)
            .mapToObj(i -> length.applyAsInt("depth_decoder.upsample_blocks." + i + ".0.0.bias"))
            .toList();
    if (IntStream.of(width, decoder)
            .anyMatch(each -> each < 1 || each > 1024 || each % GridStep.HEAD != 0)
        || !List.of(32, 64, 128, 256).containsAll(stages))
      throw Status.UNSUPPORTED.error(
          "%s has layers of other widths than Adder runs. Use NVIDIA's own checkpoint.",
          checkpoint.path());
    int layers = 1;
    while (checkpoint.tensors().containsKey(ENCODER + "blocks." + layers + ".norm1.weight"))
      layers++;
    return new Dvlt(new Dinov2(width, layers, REGISTERS), decoder, stages);
  }

  /** Writes the program for views of some patches, and a number of loop steps. */
  public Program describe(VisionWeights weights, int lines, int columns, int steps) {
    var program = new GridBuilder(lines, columns, Dinov2.PATCH_VALUES);
    int width = encoder.width();
    float[] cameras = weights.values("camera_token", 2 * width);
    float[] registers = weights.values("register_token", REGISTERS * width);
    Buffer x =
        program.prepend(
            encoder.encode(program, weights, ENCODER),
            null,
            VisionWeights.joined(Arrays.copyOf(cameras, width), registers),
            VisionWeights.joined(Arrays.copyOfRange(cameras, width, 2 * width), registers));
    Rotary rotary = rotary();
    var within = GatedBlock.of(weights, "recurrent_blocks.0.frame_attn", width, EPSILON);
    var across = GatedBlock.of(weights, "recurrent_blocks.0.global_attn", width, EPSILON);
    for (int step = 0; step < steps; step++) {
      program.transform(x, within.at(step, steps), rotary, false);
      program.transform(x, across.at(step, steps), null, true);
    }
    Buffer rays =
        program.projectPrecisely(
            decode(program, weights, "ray_decoder", x, rotary),
            0,
            weights.linear(
                "ray_decoder.head", RAY_CHANNELS * Dinov2.PATCH * Dinov2.PATCH, decoderWidth),
            Activation.IDENTITY);
    return program.finish(
        rays, depth(program, weights, decode(program, weights, "depth_decoder", x, rotary)));
  }

  private Buffer decode(
      GridBuilder program, VisionWeights weights, String name, Buffer tokens, Rotary rotary) {
    Buffer x =
        program.project(tokens, 0, weights.linear(name + ".proj_in", decoderWidth, tokens.width()));
    for (int layer = 0; layer < DECODER_LAYERS; layer++)
      program.transform(
          x,
          weights.block(name + ".blocks." + layer, decoderWidth, EPSILON, true, false),
          rotary,
          false);
    return program.normalise(x, weights.norm(name + ".norm", decoderWidth, EPSILON));
  }

  private Buffer depth(GridBuilder program, VisionWeights weights, Buffer tokens) {
    Buffer x = tokens;
    for (int stage = 0; stage < stages.size(); stage++) {
      String at = "depth_decoder.upsample_blocks." + stage;
      int channels = stages.get(stage);
      x = program.resize(x, x.lines(), x.columns());
      x =
          program.pixelShuffle(
              program.project(x, 0, weights.doubling(at + ".0.0", channels, x.width())));
      x = program.project(x, 1, weights.convolution(at + ".0.1", channels, x));
      refine(program, weights, at + ".1.layers.", x);
      refine(program, weights, at + ".2.layers.", x);
    }
    x = program.resize(x, Dinov2.PATCH * tokens.lines(), Dinov2.PATCH * tokens.columns());
    x =
        program.projectPrecisely(
            x,
            1,
            weights.convolution("depth_decoder.output_block.0", LAST_CHANNELS, x),
            Activation.RELU);
    return program.projectPrecisely(
        x,
        0,
        weights.linear("depth_decoder.output_block.2", 2, LAST_CHANNELS),
        Activation.IDENTITY);
  }

  private static void refine(GridBuilder program, VisionWeights weights, String at, Buffer x) {
    int wide = 2 * x.width();
    Buffer y = program.groupNorm(x, weights.norm(at + 0, x.width(), EPSILON), 1);
    y = program.project(y, 1, weights.convolution(at + 2, wide, y));
    y = program.groupNorm(y, weights.norm(at + 3, wide, EPSILON), wide / GROUP_CHANNELS);
    Tensor ones = VisionWeights.filled(x.width(), 1);
    program.addScaled(
        x, y, 1, weights.convolution(at + 5, x.width(), y), new Step.LayerScale(ones, ones));
  }

  private static Rotary rotary() {
    float[] frequencies = new float[GridStep.HEAD / 4];
    for (int i = 0; i < frequencies.length; i++)
      frequencies[i] = (float) StrictMath.pow(100, (double) -i / frequencies.length);
    return new Rotary(frequencies, false, 1);
  }
}
