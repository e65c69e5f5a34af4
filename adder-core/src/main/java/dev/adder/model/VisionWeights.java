package dev.adder.model;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.program.Buffer;
import dev.adder.program.GridBuilder;
import dev.adder.program.GridStep;
import dev.adder.program.Norm;
import dev.adder.program.Projection;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.stream.Stream;

/** Reads a vision model's layers by PyTorch's names, in FP32 and in the shapes that steps want. */
public final class VisionWeights {
  /** Gives a tensor's values, or throws if it has another number of them. */
  public interface Source {
    Tensor get(String name, int rows, int columns);
  }

  private final Source source;

  public VisionWeights(Source source) {
    this.source = source;
  }

  public static VisionWeights of(Checkpoint checkpoint) {
    return new VisionWeights(
        (name, rows, columns) -> {
          Tensor stored = stored(checkpoint, name);
          if (stored.weights() != (long) rows * columns || stored.format().isQuantised())
            throw Status.CORRUPT_MODEL.error(
                "In %s, %s has %,d values rather than %,d. Download the model again.",
                checkpoint.path(), name, stored.weights(), (long) rows * columns);
          MemorySegment bytes = stored.source().read(0, stored.rows(), MemorySegment.NULL);
          return Tensor.of(name, stored.format(), rows, columns, bytes);
        });
  }

  static Tensor stored(Checkpoint checkpoint, String name) {
    Tensor tensor = checkpoint.tensors().get(name);
    if (tensor == null)
      throw Status.CORRUPT_MODEL.error(
          "%s lacks the tensor %s, so it is not the whole model. Check the path, or download it"
              + " again.",
          checkpoint.path(), name);
    return tensor;
  }

  float[] values(String name, int count) {
    return source.get(name, 1, count).values();
  }

  Tensor vector(String name, int count) {
    return Tensor.ofFloats(name, 1, values(name, count));
  }

  Norm norm(String name, int width, float epsilon) {
    return new Norm(vector(name + ".weight", width), vector(name + ".bias", width), epsilon, true);
  }

  Projection linear(String name, int rows, int columns) {
    Tensor stored = source.get(name + ".weight", rows, columns);
    return new Projection(
        stored.format() == WeightFormat.F32
            ? stored
            : Tensor.ofFloats(stored.name(), rows, values(name + ".weight", rows * columns)),
        vector(name + ".bias", rows));
  }

  /** Reads a 3 x 3 convolution of a grid. */
  Projection convolution(String name, int outputs, Buffer input) {
    float[] stored = values(name + ".weight", outputs * input.width() * 9);
    float[] ordered = new float[outputs * 9 * input.stride()];
    for (int i = 0; i < stored.length; i++)
      ordered[(i / 9 / input.width() * 9 + i % 9) * input.stride() + i / 9 % input.width()] =
          stored[i];
    return new Projection(Tensor.ofFloats(name, outputs, ordered), vector(name + ".bias", outputs));
  }

  /** Reads a transposed 2 x 2 convolution of stride 2, as a projection to four cells' values. */
  Projection doubling(String name, int outputs, int inputs) {
    float[] stored = values(name + ".weight", inputs * outputs * 4);
    float[] ordered = new float[stored.length];
    for (int i = 0; i < stored.length; i++)
      ordered[(i % 4 * outputs + i / 4 % outputs) * inputs + i / 4 / outputs] = stored[i];
    float[] bias = values(name + ".bias", outputs);
    return new Projection(
        Tensor.ofFloats(name, 4 * outputs, ordered), joined(bias, bias, bias, bias));
  }

  /** Reads a pre-norm block as DINOv2 names it. */
  GridBuilder.Block block(
      String at, int width, float epsilon, boolean normalisesHeads, boolean scaled) {
    Tensor ones = filled(width, 1);
    return new GridBuilder.Block(
        norm(at + ".norm1", width, epsilon),
        linear(at + ".attn.qkv", 3 * width, width),
        normalisesHeads ? norm(at + ".attn.q_norm", GridStep.HEAD, epsilon) : null,
        normalisesHeads ? norm(at + ".attn.k_norm", GridStep.HEAD, epsilon) : null,
        linear(at + ".attn.proj", width, width),
        new Step.LayerScale(ones, scaled ? vector(at + ".ls1.gamma", width) : ones),
        norm(at + ".norm2", width, epsilon),
        linear(at + ".mlp.fc1", 4 * width, width),
        linear(at + ".mlp.fc2", width, 4 * width),
        new Step.LayerScale(ones, scaled ? vector(at + ".ls2.gamma", width) : ones));
  }

  static Tensor filled(int count, float value) {
    float[] values = new float[count];
    Arrays.fill(values, value);
    return joined(values);
  }

  static Tensor joined(float[]... parts) {
    var all = FloatBuffer.allocate(Stream.of(parts).mapToInt(part -> part.length).sum());
    Stream.of(parts).forEach(all::put);
    return Tensor.ofFloats("computed", 1, all.array());
  }
}
