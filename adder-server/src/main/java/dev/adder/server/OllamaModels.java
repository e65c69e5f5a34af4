package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.Listener;
import dev.adder.chat.ModelCard;
import dev.adder.chat.Offer;
import dev.adder.io.Digests;
import dev.adder.io.Json;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Ollama's routes that tell of models, and the one that downloads them. */
final class OllamaModels {
  /**
   * The release of Ollama whose protocol this follows. Clients compare it with the oldest that they
   * take.
   */
  static final String VERSION = "0.24.0";

  private static final long PROGRESS_NANOS = 100_000_000;

  private OllamaModels() {}

  static Object tags(Catalogue catalogue) {
    return Map.of(
        "models",
        catalogue.offers().list().stream()
            .map(
                offer -> {
                  Map<String, @Nullable Object> entry = entry(offer);
                  entry.putAll(
                      Json.object(
                          "modified_at",
                          offer.source().card().modified(),
                          "capabilities",
                          capabilities(offer.source().card())));
                  return entry;
                })
            .toList());
  }

  static Object loaded(Catalogue catalogue) {
    return Map.of(
        "models",
        catalogue.pool().held().stream()
            .map(
                held -> {
                  Map<String, @Nullable Object> entry = entry(held.offer());
                  entry.putAll(
                      Json.object(
                          "size",
                          held.bytes(),
                          "size_vram",
                          held.device().matches(".*\\b(cuda|vulkan) .*") ? held.bytes() : 0,
                          "expires_at",
                          held.expires(),
                          "context_length",
                          held.context(),
                          "device",
                          held.device(),
                          "requests",
                          held.users()));
                  return entry;
                })
            .toList());
  }

  static void show(Work work) {
    Offer offer = work.catalogue.named(nameIn(work.body));
    ModelCard card = offer.source().card();
    String parameters =
        offer.preset().options().entrySet().stream()
            .flatMap(
                each ->
                    (each.getValue() instanceof List<?> several
                            ? several.stream()
                            : Stream.of(each.getValue()))
                        .map(value -> each.getKey() + " " + Json.write(value)))
            .collect(Collectors.joining("\n"));
    work.exchange.send(
        200,
        Json.object(
            "modelfile",
            "FROM " + offer.id() + "\n",
            "parameters",
            parameters,
            "template",
            card.template(),
            "system",
            offer.preset().system(),
            "details",
            details(card),
            "model_info",
            Json.object(
                "general.architecture",
                card.architecture(),
                "general.basename",
                offer.id(),
                "general.parameter_count",
                card.parameters(),
                card.architecture() + ".context_length",
                work.catalogue.context(offer),
                card.architecture() + ".embedding_length",
                card.width()),
            "capabilities",
            capabilities(card),
            "modified_at",
            card.modified()));
  }

  static void pull(Work work, boolean isAllowed) {
    if (!isAllowed)
      throw new Refusal(
          403,
          "This server downloads nothing. Use `adder pull` or `ollama pull`, or start it with"
              + " --allow-pull.");
    boolean streams = work.body.flag("stream", true);
    work.catalogue
        .offers()
        .downloads()
        .pull(
            nameIn(work.body),
            new Listener() {
              private long lastSent = System.nanoTime() - PROGRESS_NANOS;

              @Override
              public void progress(String file, long done, long total) {

                if (!streams || done < total && System.nanoTime() - lastSent < PROGRESS_NANOS)
                  return;
                lastSent = System.nanoTime();
                work.exchange.line(
                    Json.object(
                        "status",
                        "pulling " + file,
                        "digest",
                        "sha256:" + digest(file),
                        "total",
                        total,
                        "completed",
                        done));
                work.exchange.flush();
              }
            });
    if (streams) work.exchange.line(Map.of("status", "success"));
    else work.exchange.send(200, Map.of("status", "success"));
  }

  private static String nameIn(
      Fields body) { // Ollama's own command sends both, and leaves one empty.
    String name = body.text("name", "");
    return body.text("model", "").isEmpty() && !name.isEmpty() ? name : body.text("model");
  }

  // Clients only tell things apart by a digest, and hashing every model would take minutes.
  private static String digest(String name) {
    return HexFormat.of().formatHex(Digests.sha256(name.getBytes(UTF_8)));
  }

  private static Map<String, @Nullable Object> entry(Offer offer) {
    ModelCard card = offer.source().card();
    return Json.object(
        "name",
        offer.id(),
        "model",
        offer.id(),
        "size",
        card.bytes(),
        "digest",
        digest(offer.id() + card.modified() + card.bytes()),
        "details",
        details(card));
  }

  private static Object details(ModelCard card) {
    boolean billions = card.parameters() >= 1e9;
    return Json.object(
        "parent_model",
        "",
        "format",
        card.isGguf() ? "gguf" : "safetensors",
        "family",
        card.architecture(),
        "families",
        List.of(card.architecture()),
        "parameter_size",
        String.format(
            Locale.ROOT, billions ? "%.1fB" : "%.0fM", card.parameters() / (billions ? 1e9 : 1e6)),
        "quantization_level",
        card.type());
  }

  // A model whose template has no tools is taught them.
  private static List<String> capabilities(ModelCard card) {
    return switch (card.use()) {
      case EMBEDDINGS -> List.of("embedding");
      case SPEECH -> List.of("transcription");
      case RERANKING -> List.of("reranking");
      case TEXT ->
          Stream.of(
                  "completion",
                  card.chats() ? "tools" : "",
                  card.reasons() ? "thinking" : "",
                  card.chats() && card.sees() ? "vision" : "")
              .filter(name -> !name.isEmpty())
              .toList();
    };
  }
}
