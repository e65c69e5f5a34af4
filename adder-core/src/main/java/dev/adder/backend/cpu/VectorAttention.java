package dev.adder.backend.cpu;

import static dev.adder.backend.Batch.PAGE;
import static dev.adder.backend.cpu.Allocations.ALL;
import static dev.adder.backend.cpu.VectorProducts.FLOATS;
import static dev.adder.backend.cpu.VectorProducts.LANES;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.adder.backend.CacheRounding;
import dev.adder.program.Heads;
import dev.adder.program.Scoring;
import dev.adder.tensor.Halves;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import jdk.incubator.vector.FloatVector;

/**
 * Flash attention on the Vector API, over the pages that cache.h describes. It serves one thread.
 */
final class VectorAttention {
  private final short[] halves = new short[2 * PAGE * Heads.MAX_LATENT_SIZE];
  private final float[] page = new float[halves.length];
  private final float[] scores = new float[PAGE];
  private final float[][] query = new float[AttentionShape.MAX_QUERIES][Heads.MAX_LATENT_SIZE];
  private final float[][] output = new float[AttentionShape.MAX_QUERIES][Heads.MAX_LATENT_SIZE];
  private final float[] peaks = new float[AttentionShape.MAX_QUERIES];
  private final float[] totals = new float[AttentionShape.MAX_QUERIES];

  void attend(
      AttentionShape shape,
      int firstHead,
      long queries,
      long outputs,
      int heads,
      int tokens,
      int position,
      long pageTable,
      long offset,
      int length) {
    int size = shape.heads().size();
    int width = AttentionShape.paddedHead(shape.type(), size);
    long sinks = shape.sinks();
    for (int i = 0; i < heads * tokens; i++) {
      long at = (long) (i / heads) * shape.stride() + (long) (i % heads) * size;
      for (int d = 0; d < size; d++)
        query[i][d] = VectorKernels.get(queries, at + d) * shape.heads().scale();
      CacheRounding.mix(shape.type(), query[i], size);
      Arrays.fill(output[i], 0, width, 0);
      peaks[i] = sinks == 0 ? -1e30f : VectorKernels.get(sinks, firstHead + i % heads);
      totals[i] = sinks == 0 ? 0 : 1;
    }
    for (int start = shape.heads().firstSeen(position) / PAGE * PAGE;
        start < shape.heads().endSeen(position + tokens - 1, length);
        start += PAGE) {
      long address = ALL.get(JAVA_LONG, pageTable + 8L * (start / PAGE)) + offset;
      if (shape.type().isQuantised()) new RoundedPage(shape.type(), size, address).widen(page);
      else widen(shape.type(), address, 2 * PAGE * width);
      for (int i = 0; i < heads * tokens; i++) {
        int own = position + i / heads;
        int end = shape.heads().endSeen(own, length) - start;
        if (end <= 0) continue;
        int first = Math.max(0, shape.heads().firstSeen(own) - start);
        if (first >= PAGE) continue;
        if (shape.biases() == 0) Arrays.fill(scores, 0);
        else
          MemorySegment.copy(
              ALL,
              JAVA_FLOAT_UNALIGNED,
              shape.biases() + 4 * shape.firstBias(firstHead + i % heads, start - own),
              scores,
              0,
              PAGE);
        accumulate(query[i], 0, size, 0, PAGE, scores);
        Scoring scoring = shape.heads().scoring();
        for (int at = first; scoring.cap() > 0 && at < Math.min(PAGE, end); at++)
          scores[at] = (float) scoring.capped(scores[at]);
        weigh(i, first, Math.min(PAGE, end), width);
        accumulate(scores, first, Math.min(PAGE, end), PAGE * width, width, output[i]);
      }
    }
    for (int i = 0; i < heads * tokens; i++) {
      long at = (long) (i / heads) * shape.stride() + (long) (i % heads) * size;
      CacheRounding.mix(shape.type(), output[i], size);
      for (int d = 0; d < size; d++) VectorKernels.set(outputs, at + d, output[i][d] / totals[i]);
    }
  }

  private void widen(WeightFormat type, long address, int count) {
    if (type == WeightFormat.F32) {
      MemorySegment.copy(ALL, JAVA_FLOAT_UNALIGNED, address, page, 0, count);
      return;
    }
    MemorySegment.copy(ALL, JAVA_SHORT_UNALIGNED, address, halves, 0, count);
    if (type == WeightFormat.F16) {
      for (int i = 0; i < count; i++) page[i] = Float.float16ToFloat(halves[i]);
    } else {
      for (int i = 0; i < count; i++) page[i] = Halves.fromBf16(halves[i]);
    }
  }

  private void weigh(int i, int first, int end, int width) {
    float peak = peaks[i];
    for (int at = first; at < end; at++) peak = Math.max(peak, scores[at]);
    float shrink = (float) Math.exp(peaks[i] - peak);
    for (int d = 0; d < width; d++) output[i][d] *= shrink;
    totals[i] *= shrink;
    peaks[i] = peak;
    for (int at = first; at < end; at++) {
      scores[at] = scores[at] - peak < -60 ? 0 : (float) Math.exp(scores[at] - peak);
      totals[i] += scores[at];
    }
  }

  // sums += factors[first, end) times the matching rows of the matrix at an offset of the page.
  private void accumulate(
      float[] factors, int first, int end, int matrix, int width, float[] sums) {
    for (int k = first; k < end; k++) {
      FloatVector factor = FloatVector.broadcast(FLOATS, factors[k]);
      for (int i = 0; i < width; i += LANES) {
        FloatVector.fromArray(FLOATS, page, matrix + k * width + i)
            .fma(factor, FloatVector.fromArray(FLOATS, sums, i))
            .intoArray(sums, i);
      }
    }
  }
}
