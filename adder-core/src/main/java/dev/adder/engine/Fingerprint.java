package dev.adder.engine;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.format.Checkpoint;
import dev.adder.io.Digests;
import dev.adder.io.MappedFile;
import dev.adder.io.UserCache;
import java.lang.foreign.MemorySegment;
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
    Optional<String> known =
        UserCache.readNote(note).filter(text -> text.matches("\\p{XDigit}{64}"));
    if (known.isPresent()) return known.get();
    MessageDigest digest = Digests.named("SHA-256");
    if (checkpoint.kind() == Checkpoint.Kind.SAFETENSORS)
      digest.update(checkpoint.metadata().toJson().getBytes(UTF_8));
    // The mapping is what runs, whatever has since been renamed over the path.
    byte[] buffer = new byte[1 << 20];
    for (MappedFile file : checkpoint.files()) {
      for (long at = 0; at < file.bytes().byteSize(); at += buffer.length) {
        MemorySegment part =
            file.bytes().asSlice(at, Math.min(buffer.length, file.bytes().byteSize() - at));
        MemorySegment.ofArray(buffer).copyFrom(part);
        digest.update(buffer, 0, (int) part.byteSize());
        part.unload();
      }
    }
    checkpoint.checkUnchanged();
    String hash = HexFormat.of().formatHex(digest.digest());
    UserCache.writeNote(note, hash);
    return hash;
  }
}
