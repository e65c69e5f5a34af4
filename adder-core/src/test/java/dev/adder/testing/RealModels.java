package dev.adder.testing;

import dev.adder.Adder;
import dev.adder.Model;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;

/** Small published models, for the tests that need answers with a meaning. */
public final class RealModels {
  public static final String CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct";
  public static final String ENCODER = "sentence-transformers/all-MiniLM-L6-v2";
  public static final String RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2";
  public static final String WHISPER = "openai/whisper-tiny";
  private static final Map<String, Model> LOADED = new ConcurrentHashMap<>();

  /** Marks tests that download models. */
  @Retention(RetentionPolicy.RUNTIME)
  @EnabledIfEnvironmentVariable(
      named = "ADDER_TEST_HUB",
      matches = "1",
      disabledReason = "set ADDER_TEST_HUB=1 to download 3.5 GB of models")
  public @interface Needed {}

  private RealModels() {}

  /** Downloads a model, or skips the test if the hub does not have it. */
  public static Path path(String name) {
    return Fixtures.downloaded(hub -> hub.locate(name, false));
  }

  /** Returns a model that stays loaded for later tests. */
  public static Model shared(String name) {
    path(name);
    return LOADED.computeIfAbsent(name, _ -> Adder.load(name, Fixtures.quiet()));
  }
}
