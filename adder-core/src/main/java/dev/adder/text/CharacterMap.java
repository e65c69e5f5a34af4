package dev.adder.text;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import dev.adder.Status;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * SentencePiece's precompiled normaliser, applied as the tokenizers library does. Its bytes are the
 * size of a double-array trie over UTF-8, that trie, and the replacements, each ended by a zero.
 */
final class CharacterMap implements Stage {
  private static final Pattern GRAPHEME = Pattern.compile("\\X");
  private static final char FIRST_COMBINING = '\u0300';
  private static final int LONGEST_WHOLE_GRAPHEME = 5;
  // U+FDFA has the longest in Unicode, of 33 bytes.
  private static final int LONGEST_REPLACEMENT = 64;

  private final String source;
  private final byte[] bytes;
  private final int[] units;
  private final String[] simple = new String[FIRST_COMBINING];

  CharacterMap(byte[] bytes, String source) {
    this.source = source;
    this.bytes = bytes;
    IntBuffer words = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asIntBuffer();
    int size = words.hasRemaining() ? words.get() / 4 : 0;
    if (size < 1 || size > words.remaining()) throw damaged();
    units = new int[size];
    words.get(units);
    Arrays.setAll(simple, this::replaced);
  }

  byte[] bytes() {
    return bytes;
  }

  @Override
  public void apply(String text, Consumer<String> next) {
    var out = new StringBuilder(text.length());
    Matcher graphemes = GRAPHEME.matcher(text);
    for (int at = 0; at < text.length(); ) {
      if (standsAlone(text, at)) {
        out.append(simple[text.charAt(at++)]);
        continue;
      }
      graphemes.region(at, text.length()).lookingAt();
      String grapheme = graphemes.group();
      byte[] key = grapheme.getBytes(UTF_8);
      String whole = key.length <= LONGEST_WHOLE_GRAPHEME ? replacement(key) : null;
      if (whole != null) out.append(whole);
      else grapheme.codePoints().forEach(each -> out.append(replaced(each)));
      at += grapheme.length();
    }
    next.accept(out.toString());
  }

  private static boolean standsAlone(String text, int at) {
    return text.charAt(at) < FIRST_COMBINING
        && text.charAt(at) != '\r'
        && (at + 1 == text.length() || text.charAt(at + 1) < FIRST_COMBINING);
  }

  private String replaced(int codePoint) {
    String own = Character.toString(codePoint);
    return Objects.requireNonNullElse(replacement(own.getBytes(UTF_8)), own);
  }

  // That of the key's shortest start that has one.
  private @Nullable String replacement(byte[] key) {
    int node = offset(units[0]);
    for (int i = 0; i < key.length && key[i] != 0; i++) {
      int label = Byte.toUnsignedInt(key[i]);
      node ^= label;
      int unit = unit(node);
      if ((unit & 0x800000ff) != label) return null;
      node ^= offset(unit);
      if ((unit & 0x100) != 0) return textAt(4L + 4L * units.length + (unit(node) & 0x7fffffff));
    }
    return null;
  }

  private int unit(int node) {
    if (node < 0 || node >= units.length) throw damaged();
    return units[node];
  }

  private static int offset(int unit) {
    return unit >>> 10 << ((unit & 0x200) >>> 6);
  }

  private String textAt(long start) {
    for (int length = 0; length <= LONGEST_REPLACEMENT && start + length < bytes.length; length++) {
      if (bytes[(int) start + length] == 0) return new String(bytes, (int) start, length, UTF_8);
    }
    throw damaged();
  }

  private AdderException damaged() {
    return Status.CORRUPT_MODEL.error(
        "In %s, the tokenizer's precompiled_charsmap is damaged. Download the model again.",
        source);
  }
}
