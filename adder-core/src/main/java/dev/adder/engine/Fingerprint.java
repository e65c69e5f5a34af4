package dev.adder.engine;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.format.Checkpoint;
import dev.adder.io.Digests;
import dev.adder.io.FileErrors;
import dev.adder.io.UserCache;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.Optional;

/**
 * Names a model by its content, wherever it lies. The hash is remembered until its files change.
 */
final class Fingerprint {
  private Fingerprint() {}

  static String of(Checkpoint checkpoint) {
    Path note =
        UserCache.folder(System.getenv())
            .resolve("hashes-v1")
            .resolve(Digests.nameFor(checkpoint.identity()));
    Optional<String> known = UserCache.recall(note).filter(text -> text.matches("\\p{XDigit}{64}"));
    if (known.isPresent()) return known.get();
    MessageDigest digest = Digests.named("SHA-256");
    if (checkpoint.kind() == Checkpoint.Kind.SAFETENSORS)
      digest.update(checkpoint.metadata().toJson().getBytes(UTF_8));
    ByteBuffer buffer = ByteBuffer.allocate(1 << 20);
    for (Path file : checkpoint.files()) {
      try (FileChannel in = FileChannel.open(file)) {
        while (in.read(buffer.clear()) >= 0) digest.update(buffer.flip());
      } catch (IOException e) {
        throw FileErrors.reading(file, e);
      }
    }
    String hash = HexFormat.of().formatHex(digest.digest());
    UserCache.remember(note, hash);
    return hash;
  }
}
