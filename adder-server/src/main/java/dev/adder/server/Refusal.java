package dev.adder.server;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.Json;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A request that is answered with an error. */
final class Refusal extends RuntimeException {
  private static final long serialVersionUID = 1;
  private static final String TOO_LONG = "context_length_exceeded";

  final int status;
  private final @Nullable String code;
  private final @Nullable String parameter;

  Refusal(int status, @Nullable String code, @Nullable String parameter, String message) {
    super(message, null, false, false);
    this.status = status;
    this.code = code;
    this.parameter = parameter;
  }

  Refusal(int status, String message) {
    this(status, null, null, message);
  }

  static Refusal of(AdderException e) {
    int status =
        switch (e.status()) {
          case INVALID_ARGUMENT, UNSUPPORTED, CONTEXT_FULL -> 400;
          case NOT_FOUND -> 404;
          case OUT_OF_MEMORY, OVERHEATED, TIMEOUT, CANCELLED -> 503;
          case CORRUPT_MODEL, DEVICE_ERROR -> 500;
        };
    return new Refusal(
        status,
        e.status() == Status.CONTEXT_FULL ? TOO_LONG : null,
        null,
        String.valueOf(e.getMessage()).replace(", or use --raw", ""));
  }

  /** Returns the error as OpenAI's protocols have it. */
  Map<String, @Nullable Object> forOpenAi() {
    return Json.object(
        "message",
        getMessage(),
        "type",
        status == 429
            ? "rate_limit_error"
            : status >= 500 ? "server_error" : "invalid_request_error",
        "param",
        parameter,
        "code",
        code);
  }

  Map<String, @Nullable Object> forAnthropic() {
    String type =
        switch (status) {
          case 401 -> "authentication_error";
          case 403 -> "permission_error";
          case 404 -> "not_found_error";
          case 413 -> "request_too_large";
          case 429 -> "rate_limit_error";
          case 503 -> "overloaded_error";
          default -> status >= 500 ? "api_error" : "invalid_request_error";
        };
    // Agents shorten their history when they see these words.
    return Json.object(
        "type",
        "error",
        "error",
        Json.object(
            "type",
            type,
            "message",
            (TOO_LONG.equals(code) ? "prompt is too long. " : "") + getMessage()));
  }
}
