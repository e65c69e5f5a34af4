package dev.adder.vulkan;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.Status;
import dev.adder.io.UserCache;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.lwjgl.system.Configuration;
import org.lwjgl.system.Library;
import org.lwjgl.vulkan.VK;

/** Starts LWJGL, leaving alone whatever a host program has set. */
final class Lwjgl {
  private Lwjgl() {}

  static void start() {
    try {
      unpack();
    } catch (LinkageError e) {
      if (e instanceof UnsatisfiedLinkError && String.valueOf(e.getMessage()).contains("lwjgl"))
        throw Status.UNSUPPORTED.error(
            "LWJGL's library has nowhere to run from; set ADDER_CACHE to a writable folder that"
                + " allows programs.");
      throw e;
    }
  }

  @SuppressWarnings("try")
  private static void unpack() {
    // It would print a failure at length, as well as throw it.
    if (Configuration.DEBUG_STREAM.get() == null && !Configuration.DEBUG.get(false))
      Configuration.DEBUG_STREAM.set(
          new PrintStream(OutputStream.nullOutputStream(), false, UTF_8));
    // Its usual way to reach memory makes the JVM print warnings.
    if (Configuration.MEMORY_BACKEND.get() == null) Configuration.MEMORY_BACKEND.set("ffm");
    // It unpacks a library in place, which crashes a second process that starts at the same time.
    Path folder =
        UserCache.folder(System.getenv()).resolve("lwjgl-" + org.lwjgl.Version.getVersion());
    try (FileChannel file =
            FileChannel.open(
                Files.createDirectories(folder).resolve("lock"),
                StandardOpenOption.CREATE,
                StandardOpenOption.WRITE);
        FileLock _ = file.lock()) {
      if (Configuration.SHARED_LIBRARY_EXTRACT_PATH.get() == null)
        Configuration.SHARED_LIBRARY_EXTRACT_PATH.set(folder.toAbsolutePath().toString());
      Library.initialize();
      VK.getFunctionProvider();
    } catch (IOException | OverlappingFileLockException noCache) {
      Library.initialize();
    }
  }
}
