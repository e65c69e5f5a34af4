package dev.adder.server;

import dev.adder.chat.ModelCard;
import dev.adder.chat.ModelPool;
import dev.adder.chat.Offer;
import dev.adder.chat.Offers;
import dev.adder.chat.TextModel;
import dev.adder.io.Json;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The models being served. A request can only choose among them. */
record Catalogue(Offers offers, ModelPool pool) {
  private static final int MOST_SUGGESTED = 20;

  /** Throws if a model can no longer answer. */
  void checkHealth() {
    pool.damage()
        .ifPresent(
            damage -> {
              throw new Refusal(503, String.valueOf(damage.getMessage()));
            });
  }

  /** With one model any name selects it, and with no name the first of the kind wanted does. */
  Offer select(String id, TextModel.Use use) {
    // Many clients cannot be told any other name for speech than this one of OpenAI's.
    if (!id.isEmpty()
        && !(id.equals("whisper-1") && use == TextModel.Use.SPEECH && offers.find(id).isEmpty()))
      return named(id);
    List<Offer> all = offers.list();
    return all.stream()
        .filter(offer -> offer.source().card().use() == use)
        .findFirst()
        .or(() -> all.stream().findFirst())
        .orElseGet(() -> named(id));
  }

  Offer named(String id) {
    return offers
        .find(id)
        .orElseThrow(
            () -> {
              String others =
                  offers.list().stream()
                      .limit(MOST_SUGGESTED)
                      .map(Offer::id)
                      .collect(Collectors.joining(", "));
              return new Refusal(
                  404,
                  "model_not_found",
                  "model",
                  others.isEmpty()
                      ? "That model is not found, and none is downloaded. Get one with `adder pull"
                          + " owner/repo`."
                      : "That model is not found. Use one of: " + others + ".");
            });
  }

  Optional<ModelPool.Held> held(Offer offer) {
    return pool.held().stream()
        .filter(held -> held.offer().source().key().equals(offer.source().key()))
        .findFirst();
  }

  /** Returns the context that a model has, or would ask for. */
  int context(Offer offer) {
    Offer.Source source = offer.source();
    return held(offer)
        .map(ModelPool.Held::context)
        .orElse(
            Math.min(
                source.card().context(), source.settings().context().orElse(Integer.MAX_VALUE)));
  }

  /** Lists the models with the fields of both protocols. */
  Map<String, @Nullable Object> describe() {
    List<Offer> all = offers.list();
    return Json.object(
        "object",
        "list",
        "data",
        all.stream().map(this::describe).toList(),
        "has_more",
        false,
        "first_id",
        all.isEmpty() ? null : all.getFirst().id(),
        "last_id",
        all.isEmpty() ? null : all.getLast().id());
  }

  Map<String, @Nullable Object> describe(Offer offer) {
    ModelCard card = offer.source().card();
    String use =
        switch (card.use()) {
          case TEXT -> card.chats() ? "chat" : "completions";
          case EMBEDDINGS -> "embeddings";
          case SPEECH -> "transcriptions";
          case RERANKING -> "reranking";
        };
    return Json.object(
        "id",
        offer.id(),
        "object",
        "model",
        "created",
        card.modified().getEpochSecond(),
        "owned_by",
        "adder",
        "type",
        "model",
        "display_name",
        offer.id(),
        "created_at",
        card.modified().truncatedTo(ChronoUnit.SECONDS),
        "lifecycle",
        "active",
        "max_input_tokens",
        context(offer),
        "sees",
        card.sees(),
        "use",
        use);
  }
}
