package dev.adder.spring;

import dev.adder.Model;
import io.micrometer.observation.ObservationRegistry;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.ai.chat.metadata.DefaultUsage;
import org.springframework.ai.document.Document;
import org.springframework.ai.embedding.Embedding;
import org.springframework.ai.embedding.EmbeddingModel;
import org.springframework.ai.embedding.EmbeddingOptions;
import org.springframework.ai.embedding.EmbeddingRequest;
import org.springframework.ai.embedding.EmbeddingResponse;
import org.springframework.ai.embedding.EmbeddingResponseMetadata;
import org.springframework.ai.embedding.observation.DefaultEmbeddingModelObservationConvention;
import org.springframework.ai.embedding.observation.EmbeddingModelObservationContext;
import org.springframework.ai.embedding.observation.EmbeddingModelObservationDocumentation;

/** Embeds Spring AI's texts and documents with an encoder. */
public final class AdderEmbeddingModel implements EmbeddingModel {
  private final Model model;
  private final String name;
  private final ObservationRegistry observations;

  private final boolean truncate;

  private AdderEmbeddingModel(
      Model model, String name, ObservationRegistry observations, boolean truncate) {
    this.truncate = truncate;
    this.model = model;
    this.name = name;
    this.observations = observations;
  }

  /** Wraps an encoder, under the name that responses and observations give it. */
  public static AdderEmbeddingModel of(Model model, String name) {
    return new AdderEmbeddingModel(model, name, ObservationRegistry.NOOP, false);
  }

  /** Returns a copy that reports each request to Micrometer. */
  public AdderEmbeddingModel withObservations(ObservationRegistry registry) {
    return new AdderEmbeddingModel(model, name, registry, truncate);
  }

  /** Returns a copy that reads only as much of each text as one of the model's windows holds. */
  public AdderEmbeddingModel withTruncate(boolean wanted) {
    return new AdderEmbeddingModel(model, name, observations, wanted);
  }

  @Override
  public EmbeddingResponse call(EmbeddingRequest request) {
    Integer dimensions = request.getOptions() == null ? null : request.getOptions().getDimensions();
    var options = EmbeddingOptions.builder().model(name);
    if (dimensions != null) {
      options.dimensions(dimensions);
    }
    var named = new EmbeddingRequest(request.getInstructions(), options.build());
    var context =
        EmbeddingModelObservationContext.builder()
            .embeddingRequest(named)
            .provider(AdderChatModel.PROVIDER)
            .build();
    return EmbeddingModelObservationDocumentation.EMBEDDING_MODEL_OPERATION
        .observation(
            null, new DefaultEmbeddingModelObservationConvention(), () -> context, observations)
        .observe(
            () -> {
              EmbeddingResponse response = respond(request.getInstructions(), dimensions);
              context.setResponse(response);
              return response;
            });
  }

  @Override
  public float[] embed(Document document) {
    return embed(Objects.requireNonNullElse(getEmbeddingContent(document), ""));
  }

  private EmbeddingResponse respond(List<String> texts, @Nullable Integer dimensions) {
    var results = new ArrayList<Embedding>();
    int tokens = 0;
    var options = dev.adder.EmbeddingOptions.defaults().withTruncate(truncate);
    for (var made :
        model.embed(texts, dimensions == null ? options : options.withDimensions(dimensions))) {
      results.add(new Embedding(made.vector(), results.size()));
      tokens += made.tokens();
    }
    return new EmbeddingResponse(
        results, new EmbeddingResponseMetadata(name, new DefaultUsage(tokens, 0)));
  }
}
