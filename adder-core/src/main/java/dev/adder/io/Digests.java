package dev.adder.io;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;

/** The hashes that every JDK has. */
public final class Digests {
  private Digests() {}

  public static MessageDigest named(String algorithm) {
    try {
      return MessageDigest.getInstance(algorithm);
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }

  public static byte[] sha256(byte[] bytes) {
    return named("SHA-256").digest(bytes);
  }

  /** Returns a file name that stands for some text. */
  public static String nameFor(String text) {
    return HexFormat.of().formatHex(sha256(text.getBytes(UTF_8)), 0, 16);
  }
}
