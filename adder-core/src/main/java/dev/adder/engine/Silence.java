package dev.adder.engine;

import dev.adder.Listener;
import dev.adder.Settings;

/** Hears notices that would only repeat others, and passes none on. */
final class Silence implements Listener {
  private Silence() {}

  static Settings of(Settings settings) {
    return settings.withListener(new Silence());
  }

  @Override
  public void notice(String message) {}
}
