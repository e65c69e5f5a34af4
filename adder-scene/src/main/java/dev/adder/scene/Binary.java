package dev.adder.scene;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.io.AtomicFile;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.function.Consumer;

/** Writes little-endian values to a file, which appears only once it is whole. */
final class Binary {
  private final ByteBuffer buffer = ByteBuffer.allocate(1 << 16).order(ByteOrder.LITTLE_ENDIAN);
  private final OutputStream out;

  private Binary(OutputStream out) {
    this.out = out;
  }

  static void write(Path file, Consumer<Binary> content) {
    AtomicFile.write(
        file,
        out -> {
          var binary = new Binary(out);
          content.accept(binary);
          binary.flush();
        });
  }

  /** Returns a buffer that takes a few more bytes. */
  ByteBuffer next() {
    if (buffer.remaining() < 256) flush();
    return buffer;
  }

  void floats(float[] values) {
    for (int at = 0; at < values.length; ) {
      int count = Math.min(values.length - at, next().remaining() / 4);
      buffer.asFloatBuffer().put(values, at, count);
      buffer.position(buffer.position() + 4 * count);
      at += count;
    }
  }

  void colour(int rgb) {
    next().put((byte) (rgb >> 16)).put((byte) (rgb >> 8)).put((byte) rgb);
  }

  void text(String text) {
    bytes(text.getBytes(UTF_8));
  }

  void bytes(byte[] bytes) {
    for (int at = 0; at < bytes.length; ) {
      int count = Math.min(bytes.length - at, next().remaining());
      buffer.put(bytes, at, count);
      at += count;
    }
  }

  private void flush() {
    try {
      out.write(buffer.array(), 0, buffer.position());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    buffer.clear();
  }
}
