package dev.adder.cuda;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import dev.adder.io.AtomicFile;
import dev.adder.io.Digests;
import dev.adder.io.UserCache;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Compiled kernels on disk. A file of version 1 is named by the SHA-256 of all that went into it,
 * and holds the SHA-256 of the machine code and then the code. A damaged one is compiled again.
 */
record KernelCache(Path folder) {
  private static final int HASH_BYTES = 32;

  static KernelCache here() {
    return new KernelCache(UserCache.folder(System.getenv()).resolve("kernels-v1"));
  }

  byte[] get(String inputs, Supplier<byte[]> compile) {
    Path file = folder.resolve(HexFormat.of().formatHex(Digests.sha256(inputs.getBytes(UTF_8))));
    return read(file).orElseGet(() -> write(file, compile.get()));
  }

  private static Optional<byte[]> read(Path file) {
    try {
      byte[] stored = Files.readAllBytes(file);
      byte[] code = Arrays.copyOfRange(stored, Math.min(HASH_BYTES, stored.length), stored.length);
      return Arrays.equals(Digests.sha256(code), Arrays.copyOf(stored, HASH_BYTES))
          ? Optional.of(code)
          : Optional.empty();
    } catch (IOException absent) {
      return Optional.empty();
    }
  }

  private byte[] write(Path file, byte[] code) {
    try {
      Files.createDirectories(folder);
      AtomicFile.write(
          file,
          out -> {
            out.write(Digests.sha256(code));
            out.write(code);
          });
    } catch (IOException | AdderException e) {
      // Without a cache the kernels still run; they are only compiled at each start.
      System.getLogger("dev.adder").log(System.Logger.Level.DEBUG, "Cannot cache a kernel", e);
    }
    return code;
  }
}
