package dev.adder.io;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.adder.AdderException;
import dev.adder.Status;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** Reads text as people save it: UTF-8 or UTF-16, with or without a byte order mark or CRLF. */
public final class TextFile {
  public static final int MAX_BYTES = 64 << 20;

  private TextFile() {}

  public static String read(Path file) {
    try (InputStream in = Files.newInputStream(file)) {
      if (Files.size(file) > MAX_BYTES) throw tooLarge(file.toString());
      return read(in, file.toString());
    } catch (IOException e) {
      throw FileErrors.reading(file, e);
    }
  }

  public static String read(InputStream in, String name) throws IOException {
    return decode(in.readNBytes(MAX_BYTES + 1), name);
  }

  /** Reads one of Adder's own files, which lies beside a class. */
  public static String resource(Class<?> beside, String name) {
    try (InputStream in = requireNonNull(beside.getResourceAsStream(name), name)) {
      return read(in, name);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public static String decode(MemorySegment bytes, String name) {
    return decode(
        bytes.asSlice(0, Math.min(bytes.byteSize(), MAX_BYTES + 1)).toArray(JAVA_BYTE), name);
  }

  private static String decode(byte[] bytes, String name) {
    if (bytes.length > MAX_BYTES) throw tooLarge(name);
    boolean wide =
        bytes.length >= 2 && (bytes[0] == -1 && bytes[1] == -2 || bytes[0] == -2 && bytes[1] == -1);
    String text = new String(bytes, wide ? UTF_16 : UTF_8);
    if (!wide && text.indexOf('\uFFFD') >= 0 && !Arrays.equals(text.getBytes(UTF_8), bytes)) {
      throw Status.INVALID_ARGUMENT.error("%s is not UTF-8 text. Save it as UTF-8.", name);
    }
    return (text.startsWith("\uFEFF") ? text.substring(1) : text)
        .replace("\r\n", "\n")
        .replace('\r', '\n');
  }

  public static AdderException tooLarge(String name) {
    return Status.INVALID_ARGUMENT.error(
        "%s is larger than %d MiB, the limit for text. Use a smaller file.", name, MAX_BYTES >> 20);
  }
}
