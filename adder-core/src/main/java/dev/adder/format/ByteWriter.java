package dev.adder.format;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.lang.foreign.MemorySegment;

/** Collects little-endian values. */
final class ByteWriter {
  private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();

  ByteWriter int32(int value) {
    for (int shift = 0; shift < 32; shift += 8) bytes.write(value >> shift);
    return this;
  }

  ByteWriter int64(long value) {
    return int32((int) value).int32((int) (value >> 32));
  }

  ByteWriter bytes(byte[] more) {
    bytes.writeBytes(more);
    return this;
  }

  /** Adds text after its length in bytes. */
  ByteWriter text(String text) {
    byte[] encoded = text.getBytes(UTF_8);
    return int64(encoded.length).bytes(encoded);
  }

  MemorySegment finish() {
    return MemorySegment.ofArray(bytes.toByteArray());
  }
}
