package dev.adder.server;

import dev.adder.chat.ChatRequest;
import dev.adder.chat.Message;
import dev.adder.chat.TextModel;
import dev.adder.io.Json;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** /tokenize and /detokenize, which answer both llama-server's clients and vLLM's. */
final class Tokens {
  private Tokens() {}

  static void tokenize(Work work) {
    Fields body = work.body;
    TextModel model = work.model();
    if (!body.flag("parse_special", true)) throw body.unsupportedValue("parse_special");
    int[] tokens;
    if (body.has("messages")) {
      List<Message> messages =
          body.objects("messages").stream().map(ChatCompletions::message).toList();
      if (messages.isEmpty()) throw body.wrong("messages", "must hold at least one message");
      var request =
          new ChatRequest(
              messages,
              Requests.openAiTools(body),
              null,
              Requests.variables(body),
              Integer.MAX_VALUE,
              Requests.continues(body, messages, false));
      tokens = model.prompt(work.withPreset(request), ChatRequest.today()).tokens();
    } else {
      // The two differ in their names, and in whether a BOS comes unasked.
      String key = body.nameAmong("content", "prompt");
      tokens =
          model.tokenize(
              body.text(key),
              body.flag(body.nameAmong("add_special", "add_special_tokens"), key.equals("prompt")));
    }
    IntFunction<String> piece = token -> model.detokenize(new int[] {token});
    Map<String, @Nullable Object> answer =
        Json.object(
            "tokens",
            body.flag("with_pieces", false)
                ? IntStream.of(tokens)
                    .mapToObj(id -> Json.object("id", id, "piece", piece.apply(id)))
                    .toList()
                : tokens,
            "count",
            tokens.length,
            "max_model_len",
            model.context());
    if (body.flag("return_token_strs", false))
      answer.put("token_strs", IntStream.of(tokens).mapToObj(piece).toList());
    work.exchange.send(200, answer);
  }

  static void detokenize(Work work) {
    if (!work.body.has("tokens")) throw work.body.wrong("tokens", "is missing");
    String text = work.model().detokenize(ids(work.body, "tokens"));
    work.exchange.send(200, Json.object("content", text, "prompt", text));
  }

  static int[] ids(Fields body, String key) {
    if (!body.list(key).stream().allMatch(Long.class::isInstance))
      throw body.wrong(key, "must be an array of token ids");
    return body.list(key).stream()
        .mapToInt(id -> Math.clamp((Long) id, -1, Integer.MAX_VALUE))
        .toArray();
  }
}
