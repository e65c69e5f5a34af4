package dev.adder.tensor;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.adder.io.Lazy;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The vectors of eight or four weights that the blocks of an IQ format name by their index. */
public enum Codebook {
  // Its levels are eight times the format's: first as they are raised by an eighth, then lowered.
  IQ1_S(2048, 8, -7, 1, 9, 0, -9, -1, 7, 0),
  IQ2_XXS(256, 8, 8, 25, 43),
  IQ2_XS(512, 8, 8, 25, 43),
  IQ2_S(1024, 8, 8, 25, 43),
  IQ3_XXS(256, 4, 4, 12, 20, 28, 36, 44, 52, 62),
  IQ3_S(512, 4, 1, 3, 5, 7, 9, 11, 13, 15);

  /** What lowering adds to the number of a level. */
  public static final int LOWERED = 4;

  private static final Lazy<List<String>> WORDS = new Lazy<>(Codebook::read);

  private final int entries;
  private final int width;

  @SuppressWarnings("ImmutableEnumChecker")
  private final int[] levels;

  @SuppressWarnings("ImmutableEnumChecker")
  private final Lazy<byte[]> digits = new Lazy<>(this::parse);

  Codebook(int entries, int width, int... levels) {
    this.entries = entries;
    this.width = width;
    this.levels = Arrays.copyOf(levels, 8);
  }

  public int entries() {
    return entries;
  }

  /** Returns the weights of an entry. */
  public int width() {
    return width;
  }

  /** Says whether each weight has a sign; otherwise an entry is raised or lowered as a whole. */
  public boolean hasSigns() {
    return this != IQ1_S;
  }

  public int level(int number) {
    return levels[number];
  }

  /** Returns the numbers of the levels of one entry after another, which must not be changed. */
  public byte[] digits() {
    return digits.get();
  }

  /**
   * Writes all codebooks for formats.h. An entry is four nibbles, which hold the weights in some
   * order; of eight weights, the later four are two bits higher.
   */
  public static String declarations(int... nibbleOfWeight) {
    return Stream.of(values())
        .map(book -> book.declaration(nibbleOfWeight))
        .collect(Collectors.joining("\n"));
  }

  /** Writes the entries once more for C, as all their low bytes and then all their high ones. */
  public String planes(int... nibbleOfWeight) {
    int[] packed = packed(nibbleOfWeight);
    return array(
        "uint8_t",
        "PLANES",
        IntStream.range(0, 2 * entries)
            .map(i -> packed[i % entries] >> i / entries * 8 & 255)
            .toArray());
  }

  private int[] packed(int[] nibbleOfWeight) {
    // One more entry lets a gather read a whole word at the last.
    int[] packed = new int[entries + 1];
    byte[] all = digits();
    for (int i = 0; i < all.length; i++)
      packed[i / width] |= all[i] << (4 * nibbleOfWeight[i % 4] + i % width / 4 * 2);
    return packed;
  }

  private String array(String type, String name, int[] values) {
    return IntStream.range(0, values.length)
        .mapToObj(i -> (i % 32 == 0 ? "\n" : "") + values[i])
        .collect(
            Collectors.joining(",", "CODEBOOK " + type + " " + this + "_" + name + "[] = {", "};"));
  }

  private String declaration(int[] nibbleOfWeight) {
    return "#define "
        + this
        + "_LEVELS "
        + IntStream.range(0, 16)
            .mapToObj(i -> "LEVEL(" + (i < 8 ? levels[i] : -levels[i - 8]) + ")")
            .collect(Collectors.joining(", ", "{", "}"))
        + "\n"
        + array("uint16_t", "ENTRIES", packed(nibbleOfWeight));
  }

  private byte[] parse() {
    int first = WORDS.get().indexOf(name()) + 1;
    byte[] all = String.join("", WORDS.get().subList(first, first + entries)).getBytes(UTF_8);
    for (int i = 0; i < all.length; i++) all[i] = (byte) (all[i] - '0');
    return all;
  }

  private static List<String> read() {
    try (InputStream in = requireNonNull(Codebook.class.getResourceAsStream("codebooks.txt"))) {
      return new String(in.readAllBytes(), UTF_8)
          .lines()
          .filter(line -> !line.startsWith("#"))
          .flatMap(line -> Stream.of(line.split(" ", -1)))
          .toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
