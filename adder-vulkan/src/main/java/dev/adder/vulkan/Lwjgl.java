package dev.adder.vulkan;

import dev.adder.io.UserCache;
import java.io.IOException;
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

  @SuppressWarnings("try")
  static void start() {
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
