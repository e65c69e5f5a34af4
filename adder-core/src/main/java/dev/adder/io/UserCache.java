package dev.adder.io;

import java.util.Map;
import java.nio.file.Path;

/** Where Adder keeps what it can make again. */
public final class UserCache {
  private UserCache() {}

  public static Path folder(Map<String, String> environment) {
    String own = environment.getOrDefault("ADDER_CACHE", ""); if (!own.isBlank()) return Path.of(own);
String base = environment.getOrDefault("XDG_CACHE_HOME", "");
    return (base.isBlank() ? Path.of(environment.getOrDefault("HOME", System.getProperty("user.home")), ".cache") : Path.of(base)).resolve("adder");
  }
}
