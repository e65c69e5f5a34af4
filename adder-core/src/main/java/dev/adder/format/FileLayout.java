package dev.adder.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.adder.tensor.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.List;

/** Where everything goes in a model file that is about to be written. */
public interface FileLayout {
  /** The key under which a file says what rounding cost. */
  String QUALITY = "adder.quality";

  /** The room for that note, which is written last and so cannot change the layout. */
  int QUALITY_BYTES = 400;

  long size();

  List<Tensor> tensors();

  /** Writes all that is not a tensor's data. The note is ASCII, and may be empty. */
  void writeFrame(FileChannel out, String quality);

  /** Writes some rows of one of the tensors. Many threads may do so at once. */
  void writeRows(FileChannel out, Tensor tensor, int first, MemorySegment rows);

  static void write(FileChannel out, long position, MemorySegment bytes) {
    try {
      // A buffer cannot be a view of an array of floats.
      ByteBuffer left =
          bytes.isNative() ? bytes.asByteBuffer() : ByteBuffer.wrap(bytes.toArray(JAVA_BYTE));
      while (left.hasRemaining()) out.write(left, position + left.position());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
