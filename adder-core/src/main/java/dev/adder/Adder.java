package dev.adder;

import dev.adder.chat.PooledModel;

/** Loads models. */
public final class Adder {
  private Adder() {}

  /** Loads a model with default settings. */
  public static Model load(String model) {
    return load(model, Settings.defaults());
  }

  /**
   * Loads a model, downloading it first if need be.
   *
   * @param model a GGUF, safetensors or Viper file, a Hugging Face folder, or a hub name such as
   *     {@code owner/repo} or {@code owner/repo:Q8_0}
   * @throws AdderException if the model cannot be found, read or fitted into memory
   */
  public static Model load(String model, Settings settings) {
    return PooledModel.load(model, settings);
  }
}
