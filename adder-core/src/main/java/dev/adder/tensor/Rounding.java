package dev.adder.tensor;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.util.List;

/** Rounds a matrix to one of Adder's own formats as its rows are read. */
public final class Rounding implements RowSource {
  /** The formats that weights can be rounded to. */
  public static final List<WeightFormat> TARGETS =
      List.of(WeightFormat.Q4_G64, WeightFormat.Q5_G64, WeightFormat.Q6_G64, WeightFormat.W8_G32);

  private final Tensor original;
  private final WeightFormat format;
  private final int bits;

  private Rounding(Tensor original, WeightFormat format) {
    this.original = original;
    this.format = format;
    this.bits = (format.blockBytes() - 2) * 8 / format.blockWeights();
  }

  /** Returns the rounded matrix, or the same one if its rows do not divide or would not shrink. */
  public static Tensor apply(Tensor tensor, WeightFormat format) {
    if (tensor.columns() % format.blockWeights() != 0
        || format.bytes(tensor.columns()) >= tensor.rowBytes()) return tensor;
    return new Tensor(
        tensor.name(), format, tensor.rows(), tensor.columns(), new Rounding(tensor, format));
  }

  @Override
  public MemorySegment read(int first, int count, MemorySegment scratch) {
    var decoder = new RowDecoder(original);
    float[] values = new float[original.columns()];
    byte[] row = new byte[(int) format.bytes(values.length)];
    int[] codes = new int[format.blockWeights()];
    for (int i = 0; i < count; i++) {
      decoder.decode(first + i, values);
      for (int block = 0; block < values.length / codes.length; block++) {
        short scale = round(values, block * codes.length, codes);
        store(scale, codes, row, block * format.blockBytes());
      }
      MemorySegment.copy(row, 0, scratch, JAVA_BYTE, (long) i * row.length, row.length);
    }
    return scratch.asSlice(0, (long) count * row.length);
  }

  @Override
  public void release(int first, int count) {
    original.source().release(first, count);
  }

  // The largest weight takes the lowest code, the one level that has no opposite.
  private short round(float[] values, int from, int[] codes) {
    int offset = 1 << bits - 1;
    float highest = 0;
    float lowest = 0;
    for (int i = from; i < from + codes.length; i++) {
      if (values[i] > highest) highest = values[i];
      if (values[i] < lowest) lowest = values[i];
    }
    short scale = Halves.toBf16((highest > -lowest ? highest : lowest) / -offset);
    float inverse = Math.abs(Halves.fromBf16(scale)) < 1e-30f ? 0 : 1 / Halves.fromBf16(scale);
    for (int i = 0; i < codes.length; i++) {
      codes[i] =
          Math.max(
              0, Math.min(2 * offset - 1, (int) (values[from + i] * inverse + (offset + 0.5f))));
    }
    return scale;
  }

  private void store(short scale, int[] codes, byte[] row, int at) {
    row[at] = (byte) scale;
    row[at + 1] = (byte) (scale >> 8);
    if (bits == 8) {
      for (int i = 0; i < 32; i++) row[at + 2 + i] = (byte) codes[i];
      return;
    }
    for (int i = 0; i < 32; i++) {
      int low = i + (i & 16);
      row[at + 2 + i] = (byte) (codes[low] & 15 | codes[low + 16] << 4);
    }
    int extra = bits - 4;
    for (int i = 0; i < 8 * extra; i++) {
      int packed = 0;
      for (int j = 0; j < 8 / extra; j++)
        packed |= codes[i / 4 * (32 / extra) + 4 * j + i % 4] >> 4 << j * extra;
      row[at + 34 + i] = (byte) packed;
    }
  }
}
