package dev.adder.model;

import dev.adder.format.Checkpoint;
import dev.adder.format.SentenceModule;
import dev.adder.io.Metadata;
import dev.adder.program.Activation;
import dev.adder.program.Projection;
import dev.adder.program.Readout;
import dev.adder.tensor.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * A language model as a reranker: a pair's score is how much likelier "yes" is than "no", or what a
 * trained row gives.
 */
record Verdict(Config config, Weights weights) {
  private static final String YES = "true_token_id";
  private static final String NO = "false_token_id";

  Optional<Readout> readout() {
    String trained = weights.name("cls.output", "score") + ".weight";
    if (weights.stored().has(trained)) {
      Tensor rows = weights.stored().get(trained, StoredTensors.ANY, config.hidden());
      if (!config.keys().list("classifier.output_labels").equals(List.of("yes", "no"))
          || rows.rows() != 2) Readouts.checkOneLabel(config, rows);
      return Optional.of(of(rows));
    }
    return tokens()
        .map(
            stated -> {
              Tensor head = weights.storedHead(weights.embedding());
              int[] ids =
                  Stream.of(YES, NO)
                      .filter(key -> key.equals(YES) || stated.has(key))
                      .mapToInt(key -> stated.integer(key, 0, head.rows() - 1))
                      .toArray();
              return of(head.picked(ids.length, row -> ids[row]));
            });
  }

  private static Readout of(Tensor rows) {
    float[] signs = Arrays.copyOf(new float[] {1, -1}, rows.rows());
    return Readout.scoring(
        Readout.Pooling.LAST,
        new Readout.Dense(new Projection(rows, null), Activation.IDENTITY),
        new Readout.Dense(
            new Projection(Tensor.ofFloats("signs", 1, signs), null), Activation.IDENTITY));
  }

  private Optional<Metadata> tokens() {
    if (config.isGguf()) return Optional.empty();
    Checkpoint checkpoint = weights.stored().checkpoint();
    return SentenceModule.in(checkpoint.sidecars()).stream()
        .filter(module -> module.type().equals("LogitScore"))
        .findFirst()
        .map(new Readouts(config, weights)::settings)
        .or(() -> Optional.of(named(checkpoint).metadata()).filter(keys -> keys.has(YES)));
  }

  /**
   * Adds the two tokens to the configuration of a Qwen3 reranker as first published, which only its
   * name tells from a chat model.
   */
  static Checkpoint named(Checkpoint checkpoint) {
    Metadata keys = checkpoint.metadata();
    if (checkpoint.kind() != Checkpoint.Kind.SAFETENSORS || keys.has(YES)) return checkpoint;
    String path =
        checkpoint.sidecars().place().toAbsolutePath().normalize().toString().replace('\\', '/');
    if (Stream.of(path, keys.text("_name_or_path", ""))
        .noneMatch(name -> name.matches("(?is).*qwen3.?reranker[^/]*(/snapshots/[^/]+)?")))
      return checkpoint;
    Metadata vocabulary =
        checkpoint.sidecars().json("tokenizer.json").object("model").object("vocab");
    return checkpoint.with(keys.with(YES, vocabulary.get("yes")).with(NO, vocabulary.get("no")));
  }
}
