package dev.adder.chat;

import dev.adder.Settings;
import java.nio.file.Path;
import java.time.Duration;

/**
 * A model under a name.
 *
 * @param adapter the name of the adapter that its answers get, or ""
 * @param keepAlive how long it stays loaded after a request that does not say
 */
public record Offer(String id, Source source, String adapter, Preset preset, Duration keepAlive) {
  /**
   * What is loaded once for all the names that share it.
   *
   * @param key is the same wherever the path and the settings are
   */
  public record Source(String key, Path path, Settings settings, ModelCard card) {}
}
