package dev.adder.backend;

import dev.adder.Status;
import dev.adder.program.Mixture;
import dev.adder.program.Projection;
import dev.adder.tensor.RowSource;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.IntFunction;

/**
 * A mixture's gates, ups and downs as three tall projections, in which a GPU finds an expert by its
 * number. Each expert is padded with zeros to a multiple of 32 rows.
 */
public record ExpertStacks(Projection gates, Projection ups, Projection downs) {
  public static ExpertStacks of(Mixture mixture) {
    if (!mixture.isUniform())
      throw Status.UNSUPPORTED.error(
          "The experts of %s differ in their formats, which only the CPU runs. Use --device cpu.",
          mixture.experts().getFirst().gate().weight().storedName());
    boolean biased =
        mixture.experts().stream()
            .flatMap(expert -> expert.projections().stream())
            .anyMatch(each -> each.bias() != null);
    IntFunction<Projection> stack =
        role ->
            stack(
                mixture.experts().stream().map(expert -> expert.projections().get(role)).toList(),
                biased);
    return new ExpertStacks(stack.apply(0), stack.apply(1), stack.apply(2));
  }

  public List<Projection> all() {
    return List.of(gates, ups, downs);
  }

  private static Projection stack(List<Projection> parts, boolean biased) {
    Tensor first = parts.getFirst().weight();
    int stride = Math.ceilDiv(first.rows(), 32) * 32;
    int rows = Math.multiplyExact(stride, parts.size());
    Tensor biases =
        Tensor.computed(
            first.name(),
            rows,
            () -> {
              float[] all = new float[rows];
              for (int i = 0; i < parts.size(); i++) {
                Tensor bias = parts.get(i).bias();
                if (bias != null) System.arraycopy(bias.values(), 0, all, i * stride, first.rows());
              }
              return all;
            });
    return new Projection(
        new Tensor(
            first.name(),
            first.format(),
            rows,
            first.columns(),
            new Rows(parts.stream().map(Projection::weight).toList(), stride)),
        biased ? biases : null);
  }

  private static final class Rows implements RowSource {
    private final List<Tensor> parts;
    private final int stride;

    Rows(List<Tensor> parts, int stride) {
      this.parts = parts;
      this.stride = stride;
    }

    @Override
    public MemorySegment read(int first, int count, MemorySegment scratch) {
      long rowBytes = parts.getFirst().rowBytes();
      for (int row = first, some; row < first + count; row += some) {
        Tensor part = parts.get(row / stride);
        int within = row % stride;
        some =
            Math.min(first + count - row, (within < part.rows() ? part.rows() : stride) - within);
        MemorySegment to = scratch.asSlice((row - first) * rowBytes, some * rowBytes);
        if (within < part.rows()) part.copyRows(within, some, to);
        else to.fill((byte) 0);
      }
      return scratch.asSlice(0, count * rowBytes);
    }

    @Override
    public void release(int first, int count) {
      parts
          .subList(first / stride, (first + count) / stride)
          .forEach(part -> part.source().release(0, part.rows()));
    }
  }
}
