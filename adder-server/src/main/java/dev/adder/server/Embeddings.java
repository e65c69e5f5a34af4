package dev.adder.server;

import dev.adder.Embedding;
import dev.adder.EmbeddingOptions;
import dev.adder.chat.Embedder;
import dev.adder.io.Json;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** OpenAI's /v1/embeddings. */
final class Embeddings {
  private static final int MAX_INPUTS = 2048;

  private Embeddings() {}

  static void answer(Work work) {
    Fields body = work.body;
    Embedder embedder = work.embedder();
    String encoding = body.text("encoding_format", "float");
    if (!List.of("float", "base64").contains(encoding))
      throw body.unsupportedValue("encoding_format");
    int width = embedder.width();
    if (body.integer("dimensions", 1, Integer.MAX_VALUE, width) != width)
      throw body.wrong("dimensions", "must be " + width + " for this model, or left out");
    if (!body.flag("add_special_tokens", true)) throw body.unsupportedValue("add_special_tokens");
    EmbeddingOptions options =
        EmbeddingOptions.defaults().withTruncate(body.flag("truncate", false));
    List<Embedding> results =
        embedder.embed(
            body.inputs(
                "input",
                MAX_INPUTS,
                text -> embedder.read(text, options),
                ids -> embedder.read(ids, options)),
            work.exchange::isGone);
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
    work.countPrompt(tokens);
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

  private static String base64(float[] vector) {
    ByteBuffer bytes = ByteBuffer.allocate(4 * vector.length).order(ByteOrder.LITTLE_ENDIAN);
    bytes.asFloatBuffer().put(vector);
    return Base64.getEncoder().encodeToString(bytes.array());
  }
}
