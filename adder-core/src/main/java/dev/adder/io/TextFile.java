package dev.adder.io;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.adder.AdderException;
import dev.adder.Status;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Reader;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;
import org.apache.commons.io.input.BoundedInputStream;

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
    try (Reader in = reader(new ByteArrayInputStream(bytes))) {
      return checked(in.readAllAsString()).replace("\r\n", "\n").replace('\r', '\n');
    } catch (IOException e) {
      throw notText(name, e);
    }
  }

  /** Reads any number of lines, one at a time. The caller closes the source. */
  public static Stream<String> lines(InputStream source, String name) {
    try {
      var sinceLine = new AtomicLong();
      var in =
          new BufferedReader(
              reader(
                  BoundedInputStream.builder()
                      .setInputStream(source)
                      .setAfterRead(
                          count -> {
                            if (sinceLine.addAndGet(count) > MAX_BYTES)
                              throw tooLarge("A line of " + name);
                          })
                      .get()));
      return Stream.generate(
              () -> {
                sinceLine.set(0);
                return nextLine(in, name);
              })
          .sequential()
          .takeWhile(Optional::isPresent)
          .map(Optional::orElseThrow);
    } catch (IOException e) {
      throw FileErrors.reading(Path.of(name), e);
    }
  }

  private static Optional<String> nextLine(BufferedReader in, String name) {
    try {
      String line = in.readLine();
      return line == null ? Optional.empty() : Optional.of(checked(line));
    } catch (CharacterCodingException e) {
      throw notText(name, e);
    } catch (IOException e) {
      throw FileErrors.reading(Path.of(name), e);
    }
  }

  private static Reader reader(InputStream source) throws IOException {
    BOMInputStream in =
        BOMInputStream.builder()
            .setInputStream(source)
            .setByteOrderMarks(ByteOrderMark.UTF_8, ByteOrderMark.UTF_16LE, ByteOrderMark.UTF_16BE)
            .get();
    return new InputStreamReader(
        in, (in.hasBOM() ? Charset.forName(in.getBOMCharsetName()) : UTF_8).newDecoder());
  }

  // Zeros are valid UTF-8, but come only from binary files and from UTF-16 with no mark.
  private static String checked(String text) throws CharacterCodingException {
    if (text.indexOf(0) >= 0) throw new CharacterCodingException();
    return text;
  }

  private static AdderException notText(String name, IOException cause) {
    return Status.INVALID_ARGUMENT
        .error("%s is not UTF-8 text. Save it as UTF-8.", name)
        .because(cause);
  }

  public static AdderException tooLarge(String name) {
    return Status.INVALID_ARGUMENT.error(
        "%s is larger than %d MiB, the limit for text. Use a smaller file.", name, MAX_BYTES >> 20);
  }
}
