package dev.adder.engine;

import dev.adder.backend.Batch;
import java.nio.ByteBuffer;
import dev.adder.io.Digests;
import java.util.HexFormat;
import static java.nio.charset.StandardCharsets.US_ASCII;

/** Names a full page by the SHA-256 of its tokens and all that came before them. */
record PageKey(String hex) {
  static final PageKey START = new PageKey("");

  PageKey next(int[] tokens, int first) {
    ByteBuffer bytes = ByteBuffer.allocate(hex.length() + 4 * Batch.PAGE).put(hex.getBytes(US_ASCII));
    bytes.asIntBuffer().put(tokens, first, Batch.PAGE);
    return new PageKey(HexFormat.of().formatHex(Digests.sha256(bytes.array())));
  }
}
