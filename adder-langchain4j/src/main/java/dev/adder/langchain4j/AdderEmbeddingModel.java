package dev.adder.langchain4j;

import dev.adder.Embedding;
import dev.adder.EmbeddingOptions;
import dev.adder.Model;
import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.embedding.request.EmbeddingInput;
import dev.langchain4j.model.embedding.request.EmbeddingParameter;
import dev.langchain4j.model.embedding.request.EmbeddingRequest;
import dev.langchain4j.model.embedding.request.EmbeddingRequestParameters;
import dev.langchain4j.model.embedding.response.EmbeddingResponse;
import dev.langchain4j.model.output.TokenUsage;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** Embeds LangChain4j's texts with an encoder. */
public final class AdderEmbeddingModel implements EmbeddingModel {
  private final Model model;
  private final String name;

  private final EmbeddingOptions options;

  private AdderEmbeddingModel(Model model, String name, EmbeddingOptions options) {
    this.options = options;
    this.model = model;
    this.name = name;
  }

  /** Wraps an encoder, under the name that responses and listeners give it. */
  public static AdderEmbeddingModel of(Model model, String name) {
    return new AdderEmbeddingModel(model, name, EmbeddingOptions.defaults());
  }

  /** Returns a copy that reads only as much of each text as one of the model's windows holds. */
  public AdderEmbeddingModel withTruncate(boolean wanted) {
    return new AdderEmbeddingModel(model, name, options.withTruncate(wanted));
  }

  @Override
  public EmbeddingResponse doEmbed(EmbeddingRequest request) {
    EmbeddingOptions asked = options;
    if (request.dimensions() != null) asked = asked.withDimensions(request.dimensions());
    if (request.inputType() != null)
      asked =
          asked.withInputType(
              switch (request.inputType()) {
                case QUERY -> EmbeddingOptions.InputType.QUERY;
                case DOCUMENT -> EmbeddingOptions.InputType.DOCUMENT;
              });
    List<Embedding> made =
        model.embed(request.inputs().stream().map(EmbeddingInput::text).toList(), asked);
    return EmbeddingResponse.builder()
        .embeddings(
            made.stream()
                .map(each -> dev.langchain4j.data.embedding.Embedding.from(each.vector()))
                .toList())
        .modelName(name)
        .tokenUsage(new TokenUsage(made.stream().mapToInt(Embedding::tokens).sum()))
        .build();
  }

  @Override
  public CompletableFuture<EmbeddingResponse> doEmbedAsync(EmbeddingRequest request) {
    return CompletableFuture.supplyAsync(() -> doEmbed(request), Thread::startVirtualThread);
  }

  @Override
  public Set<EmbeddingParameter<?>> supportedParameters() {
    return Set.of(EmbeddingRequestParameters.DIMENSIONS, EmbeddingRequestParameters.INPUT_TYPE);
  }

  @Override
  public String modelName() {
    return name;
  }
}
