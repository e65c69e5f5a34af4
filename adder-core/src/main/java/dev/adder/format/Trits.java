package dev.adder.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.adder.tensor.RowSource;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * Gives a matrix of TQ1_0, which has five weights in a byte, as TQ2_0, which has four. The values
 * stay the same, and kernels need no arithmetic to unpack them.
 */
record Trits(MemorySegment stored, int blocksOfRow) implements RowSource {
  static final String TYPE = "TQ1_0";

  private static final WeightFormat WIDER = WeightFormat.TQ2_0;
  private static final int BLOCK_BYTES = 54;
  // Each run of bytes holds its first trits, then its second ones, and so on.
  private static final int[] RUNS = {32, 16, 4};

  static long bytes(long weights) {
    return weights / WIDER.blockWeights() * BLOCK_BYTES;
  }

  @Override
  public MemorySegment read(int first, int count, MemorySegment scratch) {
    byte[] from = new byte[BLOCK_BYTES];
    byte[] to = new byte[WIDER.blockBytes()];
    long blocks = (long) count * blocksOfRow;
    for (long block = 0; block < blocks; block++) {
      MemorySegment.copy(
          stored,
          JAVA_BYTE,
          ((long) first * blocksOfRow + block) * BLOCK_BYTES,
          from,
          0,
          BLOCK_BYTES);
      widen(from, to);
      MemorySegment.copy(to, 0, scratch, JAVA_BYTE, block * to.length, to.length);
    }
    return scratch.asSlice(0, blocks * to.length);
  }

  // A byte is a fraction of 256, whose digits in base three come out from the top.
  private static void widen(byte[] from, byte[] to) {
    Arrays.fill(to, (byte) 0);
    int weight = 0;
    int start = 0;
    for (int run : RUNS) {
      for (int digit = 0; digit < 5 && weight < WIDER.blockWeights(); digit++) {
        for (int i = start; i < start + run; i++, weight++) {
          int tripled = 3 * (from[i] & 0xff);
          from[i] = (byte) tripled;
          to[weight / 128 * 32 + weight % 32] |= (byte) (tripled >> 8 << weight / 32 % 4 * 2);
        }
      }
      start += run;
    }
    System.arraycopy(from, start, to, to.length - 2, 2);
  }

  @Override
  public void release(int first, int count) {
    RowSource.contiguous(stored, (long) blocksOfRow * BLOCK_BYTES).release(first, count);
  }
}
