package dev.adder.io;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import dev.adder.Status;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Reads little-endian values from a mapped, untrusted file, never past its end. */
public final class ByteReader {
  private final Path file;
  private final MemorySegment bytes;
  private final @Nullable MappedFile source;
  private long position;

  public ByteReader(Path file, MemorySegment bytes) {
    this(file, bytes, null);
  }

  private ByteReader(Path file, MemorySegment bytes, @Nullable MappedFile source) {
    this.file = file;
    this.bytes = bytes;
    this.source = source;
  }

  /** Maps a whole file for as long as the arena lives. */
  public static ByteReader map(Path file, Arena arena) {
    Impostors.refuse(file);
    MappedFile mapped = MappedFile.of(file, arena);
    return new ByteReader(file, mapped.bytes(), mapped);
  }

  /** Returns the file that this reads, unless it reads only a part or a copy of one. */
  public Optional<MappedFile> source() {
    return Optional.ofNullable(source);
  }

  public Path file() {
    return file;
  }

  public long size() {
    return bytes.byteSize();
  }

  public long position() {
    return position;
  }

  public long remaining() {
    return size() - position;
  }

  public byte int8() {
    return bytes.get(JAVA_BYTE, advance(1));
  }

  public short int16() {
    return bytes.get(JAVA_SHORT_UNALIGNED, advance(2));
  }

  public int int32() {
    return bytes.get(JAVA_INT_UNALIGNED, advance(4));
  }

  public long int64() {
    return bytes.get(JAVA_LONG_UNALIGNED, advance(8));
  }

  public String text(int length) {
    long start = advance(length);
    byte[] text = new byte[length];
    MemorySegment.copy(bytes, JAVA_BYTE, start, text, 0, length);
    return new String(text, UTF_8);
  }

  /** Skips bytes, and returns where they began. */
  public long advance(long count) {
    check("its header", position, count);
    position += count;
    return position - count;
  }

  /** Returns the bytes of something that the file claims to hold. */
  public MemorySegment slice(String what, long start, long length) {
    check(what, start, length);
    return bytes.asSlice(start, length);
  }

  /** Makes the error for a file that contradicts itself. */
  public AdderException corrupt(String problem) {
    return Status.CORRUPT_MODEL.error("%s is damaged: %s. Download it again.", file, problem);
  }

  private void check(String what, long start, long length) {
    if (start < 0 || length < 0 || start + length < 0)
      throw corrupt(what + " has an impossible offset or size");
    if (start + length > size()) {
      throw Status.CORRUPT_MODEL.error(
          "%s is cut short: %s ends at byte %,d but the file has %,d. Download it again.",
          file, what, start + length, size());
    }
  }
}
