package dev.adder.tensor;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.util.stream.IntStream;

/** Gives the exact value of each weight in a row. It keeps a buffer, so it serves one thread. */
public final class RowDecoder {
  private final Tensor tensor;
  private final byte[] bytes;
  private final MemorySegment buffer;
  private final short[] halves;
  // The layout, flattened for speed: the byte, mask and shift of each code's low and high bits, and
  // what those bits stand for.
  private int[] places = {};
  private int[] levels = {};
  private int lowBits;
  // Whether the codes of every sub-block lie in neighbouring bytes, as those of most formats do.
  private boolean inRuns;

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
        if (tensor.format().hasCodebook()) decodeIndexed(tensor.format(), out);
        else decodeBlocks(tensor.format(), out);
      }
    }
  }

  private void decodeIndexed(WeightFormat format, float[] out) {
    IndexedLayout layout = IndexedLayout.of(format);
    for (int block = 0; block * format.blockBytes() < bytes.length; block++)
      layout.decode(bytes, block * format.blockBytes(), out, block * IndexedLayout.WEIGHTS);
  }

  private void flatten(BlockLayout layout) {
    BlockLayout.Code code = layout.codes().getFirst();
    lowBits = code.low().width();
    levels = new int[code.count()];
    for (int bits = 0; bits < levels.length; bits++) {
      int level = (bits ^ code.flip()) - code.offset();
      levels[bits] = layout.levels().length == 0 ? level : layout.levels()[level];
    }
    places = new int[2 * layout.codes().size()];
    for (int i = 0; i < places.length; i++) {
      BlockLayout.Bits bits =
          i % 2 == 0 ? layout.codes().get(i / 2).low() : layout.codes().get(i / 2).high();
      places[i] = bits.at() << 16 | ((1 << bits.width()) - 1) << 8 | bits.shift();
    }
    inRuns =
        IntStream.range(0, places.length)
            .allMatch(
                i -> {
                  int step = i / 2 % BlockLayout.SUB_BLOCK;
                  return (places[i] & 0xff00) == 0
                      || places[i] == places[i - 2 * step] + (step << 16);
                });
  }

  private void decodeBlocks(WeightFormat format, float[] out) {
    BlockLayout layout = BlockLayout.of(format);
    if (places.length == 0) flatten(layout);
    for (int block = 0, column = 0; block < bytes.length; block += format.blockBytes()) {
      for (int part = 0; part < format.blockWeights() / BlockLayout.SUB_BLOCK; part++) {
        float scale = layout.scale(bytes, block, part);
        float bias = layout.bias(bytes, block, part);
        if (inRuns) decodeRun(block, part * BlockLayout.SUB_BLOCK, scale, bias, out, column);
        else decodePart(block, part * BlockLayout.SUB_BLOCK, scale, bias, out, column);
        column += BlockLayout.SUB_BLOCK;
      }
    }
  }

  private void decodePart(int block, int first, float scale, float bias, float[] out, int column) {
    for (int i = 0; i < BlockLayout.SUB_BLOCK; i++) {
      int low = places[2 * (first + i)];
      int high = places[2 * (first + i) + 1];
      out[column + i] = scale * levels[read(block, low) | read(block, high) << lowBits] + bias;
    }
  }

  private void decodeRun(int block, int first, float scale, float bias, float[] out, int column) {
    int low = places[2 * first];
    int high = places[2 * first + 1];
    int lowAt = block + (low >> 16);
    int lowMask = low >> 8 & 0xff;
    int highMask = high >> 8 & 0xff;
    int highAt = highMask == 0 ? lowAt : block + (high >> 16);
    for (int i = 0; i < BlockLayout.SUB_BLOCK; i++)
      out[column + i] =
          scale
                  * levels[
                      bytes[lowAt + i] >> (low & 7) & lowMask
                          | (bytes[highAt + i] >> (high & 7) & highMask) << lowBits]
              + bias;
  }

  private int read(int block, int place) {
    return bytes[block + (place >> 16)] >> (place & 7) & place >> 8 & 0xff;
  }
}
