package dev.adder.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Embedding;
import dev.adder.EmbeddingOptions;
import dev.adder.Model;
import dev.adder.Settings;
import dev.adder.chat.TextModel;
import dev.adder.io.Metadata;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;

/**
 * The seeded embedding models and rerankers, with what sentence-transformers computes from them.
 */
public final class Retrieval {
  public static final Path FOLDER = Fixtures.MODELS.resolveSibling("retrieval");
  private static final Metadata EXPECTED = Metadata.read(FOLDER.resolve("expected.json"));
  public static final String QUERY = EXPECTED.text("query");
  public static final List<String> TEXTS = EXPECTED.list("texts", String.class);

  /** The texts that fit a window together with the query. */
  public static final List<String> DOCUMENTS = TEXTS.subList(0, 3);

  /** The embedding models' max_seq_length, which llama.cpp's files lack. */
  public static final int WINDOW = 180;

  public static final List<String> EMBEDDERS =
      List.of("mpnet", "nomic", "xlmr", "modernbert", "gemma", "qwen3", "modules");
  public static final List<String> RERANKERS =
      List.of("bert-reranker", "xlmr-reranker", "modernbert-reranker", "qwen3-reranker", "judge");

  private Retrieval() {}

  public static TextModel load(String name) {
    return load(FOLDER.resolve(name), Fixtures.quiet());
  }

  public static TextModel load(Path path, Settings settings) {
    return TextModel.load(path.toString(), settings.withDevice("cpu").withThreads(2));
  }

  /**
   * Returns the furthest that any vector is from sentence-transformers', for "plain", "query" or
   * "document".
   */
  public static double vectorError(Model model, String name, String way) {
    EmbeddingOptions options = EmbeddingOptions.defaults().withTruncate(true);
    if (!way.equals("plain"))
      options =
          options.withInputType(EmbeddingOptions.InputType.valueOf(way.toUpperCase(Locale.ROOT)));
    List<Embedding> made = model.embed(TEXTS, options);

    return IntStream.range(0, TEXTS.size())
        .mapToDouble(i -> distance(made.get(i).vector(), vector(name, way, i)))
        .max()
        .orElseThrow();
  }

  public static double logitError(Model model, String name) {

    return model.rerank(QUERY, DOCUMENTS).stream()
        .mapToDouble(each -> Math.abs(each.logit() - logit(name, each.index())))
        .max()
        .orElseThrow();
  }

  /** Returns whichever of those errors a model has. */
  public static double error(Model model, String name) {
    return RERANKERS.contains(name) ? logitError(model, name) : vectorError(model, name, "plain");
  }

  public static double distance(float[] actual, List<?> expected) {
    assertThat(actual).hasSize(expected.size());
    return Math.sqrt(
        IntStream.range(0, actual.length)
            .mapToDouble(i -> Math.pow(actual[i] - ((Number) expected.get(i)).doubleValue(), 2))
            .sum());
  }

  public static double logit(String name, int document) {
    return EXPECTED.object(name).list("logits", Number.class).get(document).doubleValue();
  }

  public static List<?> vector(String name, String way, int text) {
    return (List<?>) EXPECTED.object(name).list(way).get(text);
  }
}
