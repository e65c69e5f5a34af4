package dev.adder.format;

import static java.util.Objects.requireNonNull;

import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToIntFunction;

/** Writes GGUF version 3. */
public final class GgufLayout implements FileLayout {
  private static final int ALIGNMENT = 32;

  private final GgufHeader header;
  private final List<Tensor> tensors;
  private final Map<Tensor, Long> offsets = new HashMap<>();
  private final ToIntFunction<Tensor> stacked;
  private final boolean hasQuality;
  private final long dataStart;
  private long dataBytes;

  /**
   * Takes how many matrices a tensor's rows are, for llama.cpp wants those as a third dimension.
   */
  public GgufLayout(
      GgufHeader header, List<Tensor> tensors, ToIntFunction<Tensor> stacked, boolean hasQuality) {
    this.stacked = stacked;
    this.header = header;
    this.tensors = tensors;
    this.hasQuality = hasQuality;
    for (Tensor tensor : tensors) {
      offsets.put(tensor, dataBytes);
      dataBytes += aligned(tensor.bytes());
    }
    dataStart = aligned(frame("").byteSize());
  }

  @Override
  public long size() {
    return dataStart + dataBytes;
  }

  @Override
  public List<Tensor> tensors() {
    return tensors;
  }

  @Override
  public void writeFrame(FileChannel out, String quality) {
    FileLayout.write(out, 0, frame(quality));
    FileLayout.write(
        out,
        size() - padding(tensors.getLast()),
        MemorySegment.ofArray(new byte[padding(tensors.getLast())]));
  }

  @Override
  public void writeRows(FileChannel out, Tensor tensor, int first, MemorySegment rows) {
    FileLayout.write(
        out,
        dataStart + requireNonNull(offsets.get(tensor)) + (long) first * tensor.rowBytes(),
        rows);
  }

  private MemorySegment frame(String quality) {
    if (hasQuality) header.put(QUALITY, quality + " ".repeat(QUALITY_BYTES - quality.length()));
    ByteWriter out = header.start(tensors.size());
    for (Tensor tensor : tensors) {
      int count = stacked.applyAsInt(tensor);
      out.text(tensor.name())
          .int32(count > 1 ? 3 : tensor.rows() > 1 ? 2 : 1)
          .int64(tensor.columns());
      if (tensor.rows() > 1) out.int64(tensor.rows() / count);
      if (count > 1) out.int64(count);
      out.int32(Gguf.typeOf(tensor.format())).int64(requireNonNull(offsets.get(tensor)));
    }
    return out.finish();
  }

  /** Says whether GGUF has a format. */
  public static boolean holds(WeightFormat format) {
    return Gguf.typeOf(format) >= 0;
  }

  private static int padding(Tensor tensor) {
    return (int) (aligned(tensor.bytes()) - tensor.bytes());
  }

  private static long aligned(long bytes) {
    return Math.ceilDiv(bytes, ALIGNMENT) * ALIGNMENT;
  }
}
