package dev.adder.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.adder.io.ByteReader;
import dev.adder.tensor.RowSource;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Joins the two tensors of bytes in which safetensors holds MXFP4, NAME_blocks and NAME_scales,
 * into one matrix called NAME. There, a byte holds neighbouring codes; in a block of ours, codes 16
 * apart.
 */
final class Fp4Pairs {
  private static final String CODES = "_blocks";
  private static final String SCALES = "_scales";
  private static final int CODE_BYTES = 16;

  private record Part(ByteReader file, List<Long> shape, MemorySegment bytes) {}

  private final Map<String, Part> parts = new HashMap<>();

  static boolean takes(String name, String type) {
    return type.equals("U8") && (name.endsWith(CODES) || name.endsWith(SCALES));
  }

  void add(ByteReader file, String name, List<Long> shape, MemorySegment bytes) {
    parts.put(name, new Part(file, shape, bytes));
  }

  void joinInto(TensorTable table) {
    parts.forEach(
        (name, codes) -> {
          String stem = name.substring(0, name.lastIndexOf('_'));
          Part scales = parts.get(stem + SCALES);
          if (scales == null || !parts.containsKey(stem + CODES))
            table.addUnreadable(codes.file, name, "U8");
          else if (name.endsWith(CODES)) table.add(codes.file, join(stem, codes, scales));
        });
  }

  private static Tensor join(String name, Part codes, Part scales) {
    long blocks = scales.shape.isEmpty() ? 0 : scales.shape.getLast();
    long all = scales.bytes.byteSize();
    if (blocks < 1
        || blocks > 1 << 20
        || all % blocks != 0
        || all / blocks > Integer.MAX_VALUE
        || codes.bytes.byteSize() != CODE_BYTES * all)
      throw codes.file.corrupt("the blocks and the scales of " + name + " disagree");
    return new Tensor(
        name,
        WeightFormat.MXFP4,
        (int) (all / blocks),
        32 * (int) blocks,
        new RowSource() {
          @Override
          public MemorySegment read(int first, int count, MemorySegment scratch) {
            for (long i = 0; i < count * blocks; i++) {
              long from = first * blocks + i;
              long low = codes.bytes.get(JAVA_LONG_UNALIGNED, CODE_BYTES * from);
              long high = codes.bytes.get(JAVA_LONG_UNALIGNED, CODE_BYTES * from + 8);
              long to = (1 + CODE_BYTES) * i;
              scratch.set(JAVA_BYTE, to, scales.bytes.get(JAVA_BYTE, from));
              scratch.set(JAVA_LONG_UNALIGNED, to + 1, spread(low) | spread(high) << 4);
              scratch.set(
                  JAVA_LONG_UNALIGNED, to + 9, spread(low >>> 32) | spread(high >>> 32) << 4);
            }
            return scratch.asSlice(0, (1 + CODE_BYTES) * blocks * count);
          }

          @Override
          public void release(int first, int count) {
            RowSource.contiguous(codes.bytes, CODE_BYTES * blocks).release(first, count);
            RowSource.contiguous(scales.bytes, blocks).release(first, count);
          }
        });
  }

  // Gives each of the eight lowest nibbles a byte.
  private static long spread(long nibbles) {
    long bits = nibbles & 0xffffffffL;
    bits = (bits | bits << 16) & 0x0000ffff0000ffffL;
    bits = (bits | bits << 8) & 0x00ff00ff00ff00ffL;
    return (bits | bits << 4) & 0x0f0f0f0f0f0f0f0fL;
  }
}
