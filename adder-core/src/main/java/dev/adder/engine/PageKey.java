package dev.adder.engine;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.adder.backend.Batch;
import dev.adder.io.Digests;
import java.nio.ByteBuffer;
import java.util.HexFormat;

/** Names a full page by the SHA-256 of its tokens and all that came before them. */
record PageKey(String hex) {
  static final PageKey START = new PageKey("");

  PageKey next(int[] tokens, int first) {
    ByteBuffer bytes =
        ByteBuffer.allocate(hex.length() + 4 * Batch.PAGE).put(hex.getBytes(US_ASCII));
    bytes.asIntBuffer().put(tokens, first, Batch.PAGE);
    return new PageKey(HexFormat.of().formatHex(Digests.sha256(bytes.array())));
  }
}
