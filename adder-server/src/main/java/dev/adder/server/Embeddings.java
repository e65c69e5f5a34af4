package dev.adder.server;

import dev.adder.Embedding;
import dev.adder.EmbeddingOptions;
import dev.adder.chat.Embedder;
import dev.adder.chat.Passage;
import dev.adder.io.Json;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** OpenAI's /v1/embeddings, and Ollama's two routes. */
final class Embeddings {
  private static final int MAX_INPUTS = 2048;

  private Embeddings() {}

  static void answer(Work work) {
    Fields body = work.body;

    String encoding = body.text("encoding_format", "float");
    if (!List.of("float", "base64").contains(encoding))
      throw body.unsupportedValue("encoding_format");

    if (!body.flag("add_special_tokens", true)) throw body.unsupportedValue("add_special_tokens");
    List<Embedding> results = embed(work, "input");
    var data = new ArrayList<Object>();
    for (Embedding result : results) {
      Map<String, @Nullable Object> item =
          Json.object(
              "object",
              "embedding",
              "index",
              data.size(),
              "embedding",
              encoding.equals("float") ? result.vector() : base64(result.vector()));
      if (result.truncated()) item.put("truncated", true);
      data.add(item);
    }
    long tokens = results.stream().mapToLong(Embedding::tokens).sum();

    work.exchange.send(
        200,
        Json.object(
            "object",
            "list",
            "data",
            data,
            "model",
            work.modelId(),
            "usage",
            Json.object("prompt_tokens", tokens, "total_tokens", tokens)));
  }

  static void answerOllama(Work work) {
    Object input = work.body.get("input");
    List<Embedding> results =
        embedForOllama(work, input == null || input.equals("") || input.equals(List.of()), "input");
    work.exchange.send(
        200,
        Json.object(
            "model",
            work.modelId(),
            "embeddings",
            results.stream().map(Embedding::vector).toList(),
            "total_duration",
            work.nanos(),
            "load_duration",
            work.loadNanos(),
            "prompt_eval_count",
            results.stream().mapToLong(Embedding::tokens).sum()));
  }

  static void answerOneForOllama(Work work) {
    List<Embedding> results =
        embedForOllama(work, work.body.text("prompt", "").isEmpty(), "prompt");
    work.exchange.send(
        200, Map.of("embedding", results.isEmpty() ? new float[0] : results.getFirst().vector()));
  }

  // With no text, Ollama only loads the model.
  private static List<Embedding> embedForOllama(Work work, boolean isEmpty, String key) {
    work.embedder();
    work.remarks.onUnread(work.body.object("options"));
    return isEmpty ? List.of() : embed(work, key);
  }

  private static List<Embedding> embed(Work work, String key) {
    Embedder embedder = work.embedder();
    EmbeddingOptions options = options(work.body, embedder.width(EmbeddingOptions.defaults()));
    List<Supplier<Passage>> inputs =
        work.body.inputs(
            key,
            MAX_INPUTS,
            text -> () -> embedder.read(text, options),
            ids -> () -> embedder.read(ids, options));
    try (Stream<Embedding> all =
        embedder.embed(inputs.stream().map(Supplier::get), options, work.caller())) {
      List<Embedding> results = all.toList();
      work.countPrompt(results.stream().mapToLong(Embedding::tokens).sum());
      return results;
    }
  }

  private static EmbeddingOptions options(Fields body, int width) {
    EmbeddingOptions options =
        EmbeddingOptions.defaults()
            .withTruncate(body.flag("truncate", false))
            .withDimensions(body.integer("dimensions", 1, width, width));
    if (!body.has("input_type")) return options;
    // NVIDIA's, Voyage's and Cohere's names.
    return options.withInputType(
        switch (body.text("input_type")) {
          case "query", "search_query" -> EmbeddingOptions.InputType.QUERY;
          case "document", "passage", "search_document" -> EmbeddingOptions.InputType.DOCUMENT;
          default -> throw body.wrong("input_type", "must be query or document");
        });
  }

  private static String base64(float[] vector) {
    ByteBuffer bytes = ByteBuffer.allocate(4 * vector.length).order(ByteOrder.LITTLE_ENDIAN);
    bytes.asFloatBuffer().put(vector);
    return Base64.getEncoder().encodeToString(bytes.array());
  }
}
