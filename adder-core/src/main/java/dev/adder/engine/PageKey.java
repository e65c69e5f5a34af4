package dev.adder.engine;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.backend.Batch;
import dev.adder.io.Digests;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.Map;

/**
 * Names a full page by the SHA-256 of its owner, its tokens, its pictures and all that came before
 * them.
 */
record PageKey(String hex) {
  /** Returns what comes before an owner's first page. No page has a key of that form. */
  static PageKey start(String owner) {
    return new PageKey(
        owner.isEmpty()
            ? ""
            : "owner " + HexFormat.of().formatHex(Digests.sha256(owner.getBytes(UTF_8))));
  }

  /** Does the same for an owner's pages under an adapter. */
  PageKey under(Adapter adapter) {
    return adapter.digest().isEmpty()
        ? this
        : new PageKey("adapter " + adapter.digest() + " " + hex);
  }

  PageKey next(int[] tokens, int first, Spans spans) {
    Map<Integer, String> pictures = spans.digests(first, first + Batch.PAGE);
    String before = pictures.isEmpty() ? hex : "pictures " + pictures + " " + hex;
    ByteBuffer bytes =
        ByteBuffer.allocate(before.length() + 4 * Batch.PAGE).put(before.getBytes(US_ASCII));
    bytes.asIntBuffer().put(tokens, first, Batch.PAGE);
    return new PageKey(HexFormat.of().formatHex(Digests.sha256(bytes.array())));
  }
}
