package dev.adder.text;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;

/** GPT-2's printable character for each byte, in which byte-level vocabularies are written. */
final class ByteAlphabet {
  private static final char[] CHARACTERS = new char[256];
  private static final int[] BYTES = new int[512];

  static {
    Arrays.fill(BYTES, -1);
    for (int b = 0, spare = 256; b < 256; b++) {
      boolean printable = b > 0x20 && b < 0x7f || b > 0xa0 && b != 0xad;
      CHARACTERS[b] = (char) (printable ? b : spare++);
      BYTES[CHARACTERS[b]] = b;
    }
  }

  private ByteAlphabet() {}

  static String encode(String text) {
    return encode(text.getBytes(UTF_8));
  }

  static String encode(byte[] bytes) {
    char[] characters = new char[bytes.length];
    for (int i = 0; i < bytes.length; i++) characters[i] = CHARACTERS[bytes[i] & 0xff];
    return new String(characters);
  }

  static byte[] decode(String piece) {
    byte[] bytes = new byte[piece.length()];
    for (int i = 0; i < bytes.length; i++) {
      char character = piece.charAt(i);
      if (character >= BYTES.length || BYTES[character] < 0) return piece.getBytes(UTF_8);
      bytes[i] = (byte) BYTES[character];
    }
    return bytes;
  }
}
