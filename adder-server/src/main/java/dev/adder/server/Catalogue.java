package dev.adder.server;

import dev.adder.AdderException;
import dev.adder.chat.TextModel;
import dev.adder.io.Json;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The models being served. A request can only choose among them. */
final class Catalogue {
  /** A model under its id. */
  record Entry(String id, TextModel model) {}

  private final List<Entry> entries;
  private final Instant started = Instant.now().truncatedTo(ChronoUnit.SECONDS);

  Catalogue(Map<String, TextModel> models) {
    entries =
        models.entrySet().stream().map(each -> new Entry(each.getKey(), each.getValue())).toList();
  }

  List<Entry> entries() {
    return entries;
  }

  /** Throws if a model can no longer answer. */
  void checkHealth() {
    for (Entry entry : entries) {
      Optional<AdderException> damage = entry.model.damage();
      if (damage.isPresent()) throw new Refusal(503, String.valueOf(damage.get().getMessage()));
    }
  }

  /** With one model any name selects it, and with no name the first of the kind wanted does. */
  Entry select(Fields body, TextModel.Use use) {
    return body.has("model")
        ? named(body.text("model"))
        : entries.stream()
            .filter(entry -> entry.model.use() == use)
            .findFirst()
            .orElse(entries.getFirst());
  }

  Entry named(String id) {
    return entries.stream()
        .filter(entry -> entries.size() == 1 || entry.id.equals(id))
        .findFirst()
        .orElseThrow(
            () ->
                new Refusal(
                    404,
                    "model_not_found",
                    "model",
                    "That model is not served here. Use one of: "
                        + entries.stream().map(Entry::id).collect(Collectors.joining(", "))
                        + "."));
  }

  /** Lists the models with the fields of both protocols. */
  Map<String, @Nullable Object> describe() {
    return Json.object(
        "object",
        "list",
        "data",
        entries.stream().map(this::describe).toList(),
        "has_more",
        false,
        "first_id",
        entries.getFirst().id,
        "last_id",
        entries.getLast().id);
  }

  Map<String, @Nullable Object> describe(Entry entry) {
    String use =
        switch (entry.model.use()) {
          case TEXT -> entry.model.hasChatTemplate() ? "chat" : "completions";
          case EMBEDDINGS -> "embeddings";
          case RERANKING -> "reranking";
        };
    return Json.object(
        "id",
        entry.id,
        "object",
        "model",
        "created",
        started.getEpochSecond(),
        "owned_by",
        "adder",
        "type",
        "model",
        "display_name",
        entry.id,
        "created_at",
        started,
        "lifecycle",
        "active",
        "max_input_tokens",
        entry.model.context(),
        "use",
        use);
  }
}
