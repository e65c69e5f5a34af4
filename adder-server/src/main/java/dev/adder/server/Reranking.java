package dev.adder.server;

import dev.adder.Ranked;
import dev.adder.chat.Reranker;
import dev.adder.io.Json;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Cohere's and Jina's /v1/rerank. */
final class Reranking {
  private static final int MAX_DOCUMENTS = 10_000;

  private Reranking() {}

  static void answer(Work work) {
    Fields body = work.body;
    Reranker reranker = work.reranker();
    String query = body.text("query");
    List<?> documents = body.list("documents");
    if (!body.has("documents")) throw body.wrong("documents", "is missing; it must be an array");
    if (documents.size() > MAX_DOCUMENTS)
      throw body.wrong("documents", "has more than " + MAX_DOCUMENTS + " items, the limit");
    List<String> fields = body.has("rank_fields") ? body.texts("rank_fields") : List.of("text");
    if (fields.isEmpty()) throw body.wrong("rank_fields", "must name a field");
    List<String> texts =
        IntStream.range(0, documents.size())
            .mapToObj(i -> textOf(documents.get(i), i, fields))
            .toList();
    // vLLM's clients send zero for all.
    int top = body.integer(body.nameAmong("top_n", "top_k"), 0, Integer.MAX_VALUE, 0);
    boolean echoes = body.flag("return_documents", false);
    int mostTokens = body.integer("max_tokens_per_doc", 1, Integer.MAX_VALUE, Integer.MAX_VALUE);
    List<Ranked> ranked;
    try (Stream<Ranked> all = reranker.score(query, texts.stream(), mostTokens, work.caller())) {
      ranked = all.sorted(Reranker.BEST_FIRST).toList();
    }
    long tokens = ranked.stream().mapToLong(Ranked::tokens).sum();
    work.countPrompt(tokens);
    var results = new ArrayList<Object>();
    for (Ranked each : ranked.subList(0, top == 0 ? ranked.size() : Math.min(top, ranked.size()))) {
      Map<String, @Nullable Object> result =
          Json.object(
              "index", each.index(), "relevance_score", each.score(), "logit", each.logit());
      Object given = documents.get(each.index());
      if (echoes) result.put("document", given instanceof String ? Map.of("text", given) : given);
      results.add(result);
    }
    work.exchange.send(
        200,
        Json.object(
            "id",
            work.id("rerank-"),
            "model",
            work.modelId(),
            "results",
            results,
            "usage",
            Json.object("prompt_tokens", tokens, "total_tokens", tokens),
            "meta",
            Map.of("tokens", Map.of("input_tokens", tokens))));
  }

  private static String textOf(@Nullable Object document, int index, List<String> fields) {
    if (document instanceof String text) return text;
    Fields object = Fields.of("documents[" + index + "]", document);
    return fields.size() == 1
        ? object.text(fields.getFirst())
        : fields.stream()
            .map(field -> field + ": " + object.text(field))
            .collect(Collectors.joining("\n"));
  }
}
