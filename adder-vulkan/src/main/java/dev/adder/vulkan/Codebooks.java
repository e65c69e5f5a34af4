package dev.adder.vulkan;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.adder.tensor.Codebook;
import java.lang.foreign.MemorySegment;
import java.util.stream.Stream;

/** Lays the IQ formats' codebooks out at the start of the vectors, with a byte for each weight. */
final class Codebooks {
  /** What a byte exceeds its level by, if it has no sign. */
  static final int RAISED_BY = 16;

  private static final int FIRST = 16;

  static final int END = FIRST + Stream.of(Codebook.values()).mapToInt(Codebooks::bytes).sum();

  private Codebooks() {}

  static int offset(Codebook book) {
    return FIRST
        + Stream.of(Codebook.values())
            .takeWhile(each -> each != book)
            .mapToInt(Codebooks::bytes)
            .sum();
  }

  static void write(Codebook book, MemorySegment vectors) {
    byte[] digits = book.digits();
    long first = offset(book);
    for (int i = 0; i < digits.length; i++)
      vectors.set(
          JAVA_BYTE, first + i, (byte) (book.level(digits[i]) + (book.hasSigns() ? 0 : RAISED_BY)));
  }

  private static int bytes(Codebook book) {
    return book.entries() * book.width();
  }
}
