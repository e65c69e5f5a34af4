package dev.adder.io;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.adder.AdderException;
import dev.adder.Status;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;

/** Reads text as people save it: UTF-8, or UTF-16 after a byte order mark, with any line ends. */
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
    // On the module path, a class finds only its own module's resources, and its loader the
    // others'.
    try (InputStream in =
        requireNonNull(
            name.startsWith("/")
                ? beside.getClassLoader().getResourceAsStream(name.substring(1))
                : beside.getResourceAsStream(name),
            name)) {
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
    try (BOMInputStream in =
        BOMInputStream.builder()
            .setByteArray(bytes)
            .setByteOrderMarks(ByteOrderMark.UTF_8, ByteOrderMark.UTF_16LE, ByteOrderMark.UTF_16BE)
            .get()) {
      Charset charset = in.hasBOM() ? Charset.forName(in.getBOMCharsetName()) : UTF_8;
      String text = charset.newDecoder().decode(ByteBuffer.wrap(in.readAllBytes())).toString();
      // Zeros are valid UTF-8, but come only from binary files and from UTF-16 with no mark.
      if (text.indexOf(0) >= 0) throw new CharacterCodingException();
      return text.replace("\r\n", "\n").replace('\r', '\n');
    } catch (IOException e) {
      throw Status.INVALID_ARGUMENT
          .error("%s is not UTF-8 text. Save it as UTF-8.", name)
          .because(e);
    }
  }

  public static AdderException tooLarge(String name) {
    return Status.INVALID_ARGUMENT.error(
        "%s is larger than %d MiB, the limit for text. Use a smaller file.", name, MAX_BYTES >> 20);
  }
}
