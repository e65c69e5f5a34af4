package dev.adder.server;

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
    List<Embedder.Input> inputs =
        body.inputs("input", MAX_INPUTS, embedder::read, ids -> new Embedder.Input(ids, false));
    List<float[]> vectors =
        embedder.embed(inputs.stream().map(Embedder.Input::tokens).toList(), work.exchange::isGone);
    var data = new ArrayList<Object>();
    for (float[] vector : vectors) {
      Map<String, @Nullable Object> item =
          Json.object(
              "object",
              "embedding",
              "index",
              data.size(),
              "embedding",
              encoding.equals("float") ? vector : base64(vector));
      if (inputs.get(data.size()).cut()) item.put("truncated", true);
      data.add(item);
    }
    long tokens = inputs.stream().mapToLong(input -> input.tokens().length).sum();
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
