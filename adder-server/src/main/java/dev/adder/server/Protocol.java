package dev.adder.server;

import dev.adder.io.Json;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The shape of a route's errors. */
enum Protocol {
  OPENAI,
  RESPONSES,
  ANTHROPIC,
  OLLAMA;

  /** Returns the protocol of a request that has no route. */
  static Protocol guessed(String path, boolean hasAnthropicsHeader) {
    if (path.startsWith("/api/")) return OLLAMA;
    return hasAnthropicsHeader || path.startsWith("/v1/messages") ? ANTHROPIC : OPENAI;
  }

  Object body(Refusal refusal) {
    return switch (this) {
      case OPENAI, RESPONSES -> Map.of("error", refusal.forOpenAi());
      case ANTHROPIC -> refusal.forAnthropic();
      case OLLAMA -> Json.object("error", refusal.getMessage());
    };
  }

  /** Ends a stream that has begun. */
  void interrupt(Exchange exchange, Refusal refusal) {
    switch (this) {
      case OPENAI -> exchange.event("", body(refusal));
      case ANTHROPIC -> exchange.event("error", body(refusal));
      case OLLAMA -> exchange.line(body(refusal));
      case RESPONSES -> {
        Map<String, @Nullable Object> error = refusal.forOpenAi();
        error.put("type", "error");
        exchange.event("error", error);
      }
    }
  }
}
