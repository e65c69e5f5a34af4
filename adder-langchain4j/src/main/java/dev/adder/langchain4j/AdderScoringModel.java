package dev.adder.langchain4j;

import dev.adder.Model;
import dev.adder.Ranked;
import dev.adder.Status;
import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.output.Response;
import dev.langchain4j.model.output.TokenUsage;
import dev.langchain4j.model.scoring.ScoringModel;
import dev.langchain4j.model.scoring.request.ScoringRequest;
import dev.langchain4j.model.scoring.response.ScoringResponse;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Scores LangChain4j's texts with a reranker, from 0 to 1. */
public final class AdderScoringModel implements ScoringModel {
  private final Model model;
  private final String name;

  private AdderScoringModel(Model model, String name) {
    this.model = model;
    this.name = name;
  }

  /** Wraps a reranker, under the name that responses give it. */
  public static AdderScoringModel of(Model model, String name) {
    return new AdderScoringModel(model, name);
  }

  @Override
  public Response<List<Double>> scoreAll(List<TextSegment> segments, String query) {
    ScoringResponse response = respond(query, segments.stream().map(TextSegment::text).toList());
    return Response.from(response.scores(), response.tokenUsage());
  }

  @Override
  public ScoringResponse doScore(ScoringRequest request) {
    if (request.modelName() != null && !request.modelName().equals(name))
      throw Status.INVALID_ARGUMENT.error(
          "This scores with %s, not %s. Wrap that model instead.", name, request.modelName());
    return respond(request.query(), request.documents());
  }

  @Override
  public CompletableFuture<ScoringResponse> doScoreAsync(ScoringRequest request) {
    return CompletableFuture.supplyAsync(() -> doScore(request), Thread::startVirtualThread);
  }

  private ScoringResponse respond(String query, List<String> documents) {
    List<Ranked> ranked = model.rerank(query, documents);
    return ScoringResponse.builder()
        .scores(
            ranked.stream()
                .sorted(Comparator.comparingInt(Ranked::index))
                .map(Ranked::score)
                .toList())
        .modelName(name)
        .tokenUsage(new TokenUsage(ranked.stream().mapToInt(Ranked::tokens).sum()))
        .build();
  }
}
