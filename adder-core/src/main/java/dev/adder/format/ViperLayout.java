package dev.adder.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntUnaryOperator;

/**
 * Writes Viper's version 1 files: blobs in a fixed order, a Q4_G64 matrix as codes and then scales.
 */
public final class ViperLayout implements FileLayout {
  private final Map<Long, MemorySegment> frame = new HashMap<>();
  private final Map<Tensor, List<Long>> starts = new LinkedHashMap<>();
  private final Map<Tensor, IntUnaryOperator> reordered;
  private long size;

  /**
   * Lays out the file.
   *
   * @param sizes the header's nine numbers after the version
   * @param blobs the tensors in the file's order, each as often as it occurs
   * @param reordered where each row goes, for matrices whose rows move
   */
  public ViperLayout(int[] sizes, List<Tensor> blobs, Map<Tensor, IntUnaryOperator> reordered) {
    this.reordered = reordered;
    ByteWriter header = new ByteWriter().bytes(Viper.MAGIC.getBytes(US_ASCII)).int32(1);
    for (int number : sizes) header.int32(number);
    frame.put(0L, header.finish());
    size = header.finish().byteSize();
    for (Tensor tensor : blobs) {
      starts.computeIfAbsent(tensor, _ -> new ArrayList<>()).add(size + 8);
      blob(tensor.format().isQuantised() ? tensor.weights() / 2 : tensor.bytes());
      if (tensor.format().isQuantised()) blob(tensor.weights() / 32);
    }
  }

  private void blob(long bytes) {
    frame.put(size, new ByteWriter().int64(bytes).finish());
    size += 8 + bytes;
  }

  @Override
  public long size() {
    return size;
  }

  @Override
  public List<Tensor> tensors() {
    return List.copyOf(starts.keySet());
  }

  @Override
  public void writeFrame(FileChannel out, String quality) {
    frame.forEach((at, bytes) -> FileLayout.write(out, at, bytes));
  }

  @Override
  public void writeRows(FileChannel out, Tensor tensor, int first, MemorySegment rows) {
    IntUnaryOperator place = reordered.get(tensor);
    if (place == null) writeRun(out, tensor, first, rows);
    for (long at = 0; place != null && at < rows.byteSize(); at += tensor.rowBytes())
      writeRun(
          out,
          tensor,
          place.applyAsInt(first + (int) (at / tensor.rowBytes())),
          rows.asSlice(at, tensor.rowBytes()));
  }

  private void writeRun(FileChannel out, Tensor tensor, long first, MemorySegment rows) {
    List<Long> copies = requireNonNull(starts.get(tensor));
    if (!tensor.format().isQuantised()) {
      copies.forEach(start -> FileLayout.write(out, start + first * tensor.rowBytes(), rows));
      return;
    }
    byte[] blocks = rows.toArray(JAVA_BYTE);
    byte[] codes = new byte[blocks.length / 34 * 32];
    byte[] scales = new byte[blocks.length / 34 * 2];
    for (int block = 0; block < blocks.length / 34; block++) {
      System.arraycopy(blocks, 34 * block, scales, 2 * block, 2);
      for (int i = 0; i < 32; i++) {
        int from = 34 * block + 2 + (i & 16) + i % 8 * 2;
        int shift = i / 8 % 2 * 4;
        codes[32 * block + i] =
            (byte) (blocks[from] >> shift & 15 | blocks[from + 1] >> shift << 4);
      }
    }
    for (long start : copies) {
      FileLayout.write(out, start + first * tensor.columns() / 2, MemorySegment.ofArray(codes));
      FileLayout.write(
          out,
          start + tensor.weights() / 2 + 8 + first * tensor.columns() / 32,
          MemorySegment.ofArray(scales));
    }
  }
}
