package dev.adder.vulkan;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.backend.Struct;
import dev.adder.program.Buffer;
import dev.adder.program.GridStep;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Codebook;
import dev.adder.tensor.IndexedLayout;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Where a program's norms and biases lie in the buffer of vectors, as FP32. */
final class Vectors {
  /** Vectors side by side, each padded with zeros like the outputs that it belongs to. */
  private record Part(@Nullable Tensor vector, int width) {}

  private final Map<List<Part>, Long> offsets = new LinkedHashMap<>();
  private final List<Codebook> codebooks;
  private long bytes;

  Vectors(Program program, WeightPlan weights) {
    codebooks =
        weights.stacks().stream()
            .map(Fused.Stack::format)
            .filter(WeightFormat::hasCodebook)
            .map(format -> IndexedLayout.of(format).codebook())
            .distinct()
            .toList();
    // An offset of zero means "none".
    bytes = ArenaLayout.aligned(codebooks.isEmpty() ? 1 : Codebooks.END);
    for (Step step : program.steps()) {
      switch (step) {
        case Step.Embed _ -> {}
        case Step.Experts it -> {
          weights.experts(it).all().forEach(stack -> offset(stack.bias()));
          Stream.of(
                  it.norm().weight(),
                  it.mixture().routing().preferences(),
                  it.mixture().routing().gains())
              .forEach(this::offset);
        }
        case Step.Linear _, GridStep.Convolve2d _ -> {
          norm(step instanceof Step.Linear it ? it.norm() : null);
          Fused.of(step).forEach(this::bias);
          step.products().stream()
              .map(Step.Product::layerScale)
              .filter(Objects::nonNull)
              .flatMap(scale -> Stream.of(scale.keep(), scale.gain()))
              .forEach(this::offset);
        }
        default -> step.tensors().forEach(this::offset);
      }
    }
  }

  Struct.Value norm(@Nullable Norm norm) {
    Struct.Value value = Abi.NORM.create();
    return norm == null
        ? value
        : value
            .set("weight", offset(norm.weight()))
            .set("bias", offset(norm.bias()))
            .set("centred", norm.centred())
            .setFloat("epsilon", norm.epsilon());
  }

  long bias(Fused fused) {
    return offset(
        fused.products().stream()
            .map(product -> new Part(product.projection().bias(), product.output().width()))
            .toList());
  }

  long bytes() {
    return bytes;
  }

  void write(MemorySegment to) {
    to.asSlice(0, bytes).fill((byte) 0);
    codebooks.forEach(book -> Codebooks.write(book, to));
    offsets.forEach(
        (parts, start) -> {
          long at = start;
          for (Part part : parts) {
            if (part.vector != null)
              MemorySegment.copy(part.vector.values(), 0, to, JAVA_FLOAT, at, part.width);
            at += 4L * Buffer.padded(part.width);
          }
        });
  }

  long offset(@Nullable Tensor vector) {
    return vector == null ? 0 : offset(List.of(new Part(vector, vector.columns())));
  }

  private long offset(List<Part> parts) {
    if (parts.stream().allMatch(part -> part.vector == null)) return 0;
    return offsets.computeIfAbsent(
        parts,
        _ -> {
          long start = bytes;
          bytes += parts.stream().mapToLong(part -> 4L * Buffer.padded(part.width)).sum();
          return start;
        });
  }
}
