package dev.adder.tensor;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.EnumMap;
import java.util.Map;
import java.util.SplittableRandom;

/**
 * Makes matrices of any size and format whose weights have a mean near 0 and a deviation near 0.02.
 * Rows are windows on one pool of random blocks for each format, so they cost no time to make.
 */
public final class SeededWeights {
  private static final double DEVIATION = 0.02;

  private final long seed;
  private final int poolWeights;
  private final Map<WeightFormat, MemorySegment> pools = new EnumMap<>(WeightFormat.class);

  /** Takes the pool's size in weights, which must exceed any row's. */
  public SeededWeights(long seed, int poolWeights) {
    this.seed = seed;
    this.poolWeights = poolWeights;
  }

  public Tensor matrix(String name, WeightFormat format, int rows, int columns) {
    MemorySegment pool = pools.computeIfAbsent(format, this::pool);
    long rowBytes = format.bytes(columns);
    long starts = (pool.byteSize() - rowBytes) / format.blockBytes();
    return new Tensor(
        name,
        format,
        rows,
        columns,
        (first, count, scratch) -> {
          for (int i = 0; i < count; i++) {
            long start =
                new SplittableRandom(((long) name.hashCode() << 32) + first + i).nextLong(starts);
            MemorySegment.copy(pool, start * format.blockBytes(), scratch, i * rowBytes, rowBytes);
          }
          return scratch.asSlice(0, count * rowBytes);
        });
  }

  /** Makes an F32 vector whose values lie within 0.2 of a centre. */
  public Tensor vector(String name, int length, float centre) {
    var random = new SplittableRandom(seed + name.hashCode());
    var bytes = ByteBuffer.allocate(4 * length).order(ByteOrder.LITTLE_ENDIAN);
    for (int i = 0; i < length; i++) bytes.putFloat(centre + random.nextFloat(-0.2f, 0.2f));
    return Tensor.of(name, WeightFormat.F32, 1, length, MemorySegment.ofArray(bytes.array()));
  }

  private MemorySegment pool(WeightFormat format) {
    var random = new SplittableRandom(seed);
    var bytes = ByteBuffer.allocate((int) format.bytes(poolWeights)).order(ByteOrder.LITTLE_ENDIAN);
    if (format == WeightFormat.FP8) {
      float[] values = new float[poolWeights];
      for (int i = 0; i < values.length; i++)
        values[i] = (float) (random.nextGaussian() * DEVIATION);
      Fp8.encodeRow(values, MemorySegment.ofArray(bytes.array()));
    } else if (format.isQuantised()) {
      random.nextBytes(bytes.array());
      setScales(format, bytes.array(), 1, random);
      setScales(
          format, bytes.array(), (float) (DEVIATION / deviation(format, bytes.array())), random);
    }
    while (!format.isQuantised() && bytes.hasRemaining()) {
      float value = (float) (random.nextGaussian() * DEVIATION);
      if (format == WeightFormat.F32) bytes.putFloat(value);
      else bytes.putShort(format == WeightFormat.F16 ? Halves.toF16(value) : Halves.toBf16(value));
    }
    return MemorySegment.ofArray(bytes.array());
  }

  private static void setScales(
      WeightFormat format, byte[] blocks, float size, SplittableRandom random) {
    ByteBuffer bytes = ByteBuffer.wrap(blocks).order(ByteOrder.LITTLE_ENDIAN);
    if (format.hasCodebook()) {
      for (int block = 0; block < bytes.capacity(); block += format.blockBytes())
        IndexedLayout.of(format)
            .putScale(blocks, block, Halves.toF16(size * random.nextFloat(0.5f, 1.5f)));
      return;
    }
    BlockLayout layout = BlockLayout.of(format);
    BlockLayout.Code code = layout.codes().getFirst();
    float middleCode = (code.count() - 1) / 2f;
    for (int block = 0; block < bytes.capacity(); block += format.blockBytes()) {
      float scale = size * random.nextFloat(0.5f, 1.5f) * (random.nextBoolean() ? 1 : -1);
      int at = block + layout.scaleAt();
      switch (layout.scaleType()) {
        case F16 -> bytes.putShort(at, Halves.toF16(scale));
        case BF16 -> bytes.putShort(at, Halves.toBf16(scale));
        case F32_OF_FP8 -> throw new IllegalArgumentException("FP8 is rounded from floats");
        case EXPONENT -> bytes.put(at, (byte) (Math.getExponent(scale) + 128));
      }
      if (layout.biasAt() >= 0) {
        bytes.putShort(
            block + layout.biasAt(),
            Halves.toF16(scale * (layout.subBiases().isEmpty() ? -middleCode : middleCode)));
      }
    }
  }

  private double deviation(WeightFormat format, byte[] bytes) {
    int count = Math.min(poolWeights, 1 << 14);
    double squares = 0;
    for (float value : Tensor.of("", format, 1, count, MemorySegment.ofArray(bytes)).values())
      squares += value * value;
    return Math.sqrt(squares / count);
  }
}
