package dev.adder.backend.cpu;

import static dev.adder.backend.cpu.Allocations.ALL;
import static dev.adder.backend.cpu.Panels.ROWS;
import static dev.adder.backend.cpu.VectorProducts.FLOATS;
import static dev.adder.backend.cpu.VectorProducts.INTS;
import static dev.adder.backend.cpu.VectorProducts.LANES;
import static dev.adder.backend.cpu.VectorProducts.ORDER;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static jdk.incubator.vector.VectorOperators.I2F;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.S2I;
import static jdk.incubator.vector.VectorOperators.XOR;

import dev.adder.tensor.BlockLayout;
import dev.adder.tensor.WeightFormat;
import java.util.List;
import java.util.stream.IntStream;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorSpecies;

/** The scale and the bias of each group of weights in a span of a panel. It serves one thread. */
final class VectorScales {
  /** The columns of a span, which are whole blocks of every format. */
  static final int SPAN = 256;

  private static final VectorSpecies<Short> HALVES =
      VectorSpecies.of(short.class, VectorShape.forBitSize(16 * LANES));
  private static final int SLICES = ROWS / LANES;

  private final float[] scales;
  private final float[] biases;
  private final float[] ofBlocks = new float[ROWS];
  private final WeightFormat format;
  private final BlockLayout layout;
  private final PackedCode[] subScales;
  private final PackedCode[] subBiases;

  /** Takes where they go, as {@code [group][row]}. */
  VectorScales(WeightFormat format, float[] scales, float[] biases) {
    this.scales = scales;
    this.biases = biases;
    this.format = format;
    layout = BlockLayout.of(format);
    subScales = eachGroup(layout.subScales());
    subBiases = eachGroup(layout.subBiases());
  }

  void decode(long span, int columns) {
    int blocks = columns / format.blockWeights();
    decode(span, blocks, layout.scaleAt(), subScales, 1, scales);
    if (layout.biasAt() >= 0) decode(span, blocks, layout.biasAt(), subBiases, -1, biases);
  }

  // A format with sub-scales has one block in a span.
  private void decode(long span, int blocks, int at, PackedCode[] parts, float sign, float[] out) {
    long first = span + (long) at * ROWS;
    long step = (long) ROWS * format.blockBytes();
    if (layout.scaleType() == BlockLayout.ScaleType.EXPONENT) {
      for (int i = 0; i < blocks * ROWS; i++)
        out[i] =
            Math.scalb(1f, (ALL.get(JAVA_BYTE, first + i / ROWS * step + i % ROWS) & 0xff) - 128);
    } else {
      widen(first, step, blocks, parts.length == 0 ? out : ofBlocks);
    }
    if (parts.length > 0 && parts[0].highIsNarrow()) {
      for (int i = 0; i < parts.length * ROWS; i++)
        out[i] = parts[i / ROWS].read(span, i % ROWS) * sign * ofBlocks[i % ROWS];
    } else {
      multiply(span, parts, sign, out);
    }
  }

  // An F16's bits, moved into an FP32's, give its value, or for a subnormal half of it plus 2^-15.
  private void widen(long first, long step, int blocks, float[] out) {
    boolean isBf16 = layout.scaleType() == BlockLayout.ScaleType.BF16;
    for (int i = 0; i < blocks * SLICES; i++) {
      long at = first + i / SLICES * step + 2L * LANES * (i % SLICES);
      var bits =
          (IntVector)
              ShortVector.fromMemorySegment(HALVES, ALL, at, ORDER).convertShape(S2I, INTS, 0);
      if (isBf16) {
        bits.lanewise(LSHL, 16).reinterpretAsFloats().intoArray(out, i * LANES);
        continue;
      }
      IntVector normal = bits.and(0x7fff).lanewise(LSHL, 13).add(112 << 23);
      FloatVector value = normal.reinterpretAsFloats();
      normal
          .min(value.add(value).sub(0x1p-14f).reinterpretAsInts())
          .or(bits.and(Integer.MIN_VALUE))
          .reinterpretAsFloats()
          .intoArray(out, i * LANES);
    }
  }

  private void multiply(long block, PackedCode[] parts, float sign, float[] out) {
    for (int i = 0; i < parts.length * SLICES; i++) {
      PackedCode code = parts[i / SLICES];
      int row = i % SLICES * LANES;
      IntVector low =
          IntVector.fromMemorySegment(INTS, ALL, block + code.low() + 4L * row, ORDER)
              .lanewise(LSHR, code.lowShift())
              .and(code.lowMask());
      IntVector high =
          IntVector.fromMemorySegment(INTS, ALL, block + code.high() + 4L * row, ORDER)
              .lanewise(LSHR, code.highShift())
              .and(code.highMask());
      IntVector whole =
          low.or(high.lanewise(LSHL, code.lowWidth()))
              .lanewise(XOR, code.flip())
              .sub(code.offset());
      FloatVector.fromArray(FLOATS, ofBlocks, row)
          .mul(sign)
          .mul(whole.convert(I2F, 0))
          .intoArray(out, i * LANES);
    }
  }

  private PackedCode[] eachGroup(List<BlockLayout.Code> parts) {
    int step = layout.groupWeights() / BlockLayout.SUB_BLOCK;
    return IntStream.range(0, parts.size() / step)
        .mapToObj(i -> PackedCode.of(format, 0, parts.get(i * step)))
        .toArray(PackedCode[]::new);
  }
}
