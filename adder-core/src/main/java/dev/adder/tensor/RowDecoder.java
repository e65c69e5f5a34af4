package dev.adder.tensor;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import java.lang.foreign.MemorySegment;

/** Gives the exact value of each weight in a row. It keeps a buffer, so it serves one thread. */
public final class RowDecoder {
  private final Tensor tensor;
  private final byte[] bytes;
  private final MemorySegment buffer;
  private final short[] halves;

  public RowDecoder(Tensor tensor) {
    this.tensor = tensor;
    this.bytes = new byte[tensor.rowBytes()];
    this.buffer = MemorySegment.ofArray(bytes);
    this.halves = new short[tensor.format().isQuantised() ? 0 : tensor.columns()];
  }

  public void decode(int row, float[] out) {
    MemorySegment stored = tensor.source().read(row, 1, buffer);
    int columns = tensor.columns();
    switch (tensor.format()) {
      case F32 -> MemorySegment.copy(stored, JAVA_FLOAT_UNALIGNED, 0, out, 0, columns);
      case F16 -> {
        MemorySegment.copy(stored, JAVA_SHORT_UNALIGNED, 0, halves, 0, columns);
        for (int i = 0; i < columns; i++) out[i] = Float.float16ToFloat(halves[i]);
      }
      case BF16 -> {
        MemorySegment.copy(stored, JAVA_SHORT_UNALIGNED, 0, halves, 0, columns);
        for (int i = 0; i < columns; i++) out[i] = Halves.fromBf16(halves[i]);
      }
      default -> {
        buffer.copyFrom(stored);
        decodeBlocks(tensor.format(), out);
      }
    }
  }

  private void decodeBlocks(WeightFormat format, float[] out) {
    BlockLayout layout = BlockLayout.of(format);
    for (int block = 0, column = 0; block < bytes.length; block += format.blockBytes()) {
      for (int part = 0; part < format.blockWeights() / BlockLayout.SUB_BLOCK; part++) {
        float scale = layout.scale(bytes, block, part);
        float bias = layout.bias(bytes, block, part);
        for (int i = 0; i < BlockLayout.SUB_BLOCK; i++) {
          out[column++] =
              scale * layout.level(bytes, block, part * BlockLayout.SUB_BLOCK + i) + bias;
        }
      }
    }
  }
}
