package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import dev.adder.chat.TextModel;
import dev.adder.io.Json;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.util.Callback;
import org.jspecify.annotations.Nullable;

/**
 * Sends each request past the guards to its route, and turns each failure into its protocol's
 * error.
 */
final class Router extends Handler.Abstract {
  private static final String MODEL = "/v1/models/";

  private final Guard guard;
  private final Catalogue catalogue;
  private final Metrics metrics;
  private final Consumer<String> notices;
  private final UnreadFields unread;
  private final Semaphore places;
  private final Map<String, Consumer<Exchange>> open = new HashMap<>(Page.routes());
  private final Map<String, Consumer<Exchange>> gets;
  private final Map<String, Consumer<Work>> posts =
      Map.of(
          "/v1/chat/completions",
          ChatCompletions::answer,
          "/v1/completions",
          Completions::answer,
          "/v1/responses",
          Responses::answer,
          "/v1/embeddings",
          Embeddings::answer,
          "/rerank",
          Reranking::answer,
          "/v1/rerank",
          Reranking::answer,
          "/v2/rerank",
          Reranking::answer,
          "/v1/messages",
          Messages::answer,
          "/v1/messages/count_tokens",
          Messages::count);

  Router(Access access, Catalogue catalogue, Consumer<String> notices) {
    this.catalogue = catalogue;
    this.notices = notices;
    guard = new Guard(access);
    unread = new UnreadFields(notices);
    metrics = new Metrics(catalogue);
    places =
        new Semaphore(
            access.queue()
                + catalogue.entries().stream()
                    .mapToInt(
                        entry ->
                            entry.model().use() == TextModel.Use.TEXT
                                ? entry.model().parallel()
                                : 1)
                    .sum());
    open.put(
        "/health",
        exchange -> {
          catalogue.checkHealth();
          exchange.send(200, Map.of("status", "ok"));
        });
    gets =
        Map.of(
            "/metrics",
            metrics::send,
            "/v1/models",
            exchange -> exchange.send(200, catalogue.describe()));
  }

  @Override
  public boolean handle(Request request, Response response, Callback callback) {
    var exchange = new Exchange(request, response);
    String path =
        String.valueOf(request.getHttpURI().getDecodedPath()).replaceFirst("(?<=.)/$", "");
    try {
      guard.checkSource(exchange, request.getHttpURI());
      route(request.getMethod(), path, exchange);
    } catch (Refusal e) {
      refuse(e, path, exchange);
    } catch (AdderException e) {
      refuse(Refusal.of(e), path, exchange);
    } catch (RuntimeException | StackOverflowError | OutOfMemoryError e) {
      refuse(
          new Refusal(
              e instanceof OutOfMemoryError ? 503 : 500,
              "Unexpected failure: " + e.getClass().getName() + ". Please report it."),
          path,
          exchange);
      if (System.getenv("ADDER_DEBUG") != null) e.printStackTrace(System.err);
    }
    metrics.countRequest(
        posts.containsKey(path) || gets.containsKey(path) || open.containsKey(path)
            ? path
            : "other",
        exchange.status());
    exchange.finish();
    callback.succeeded();
    return true;
  }

  /** Answers a request that never got as far as a route. */
  static boolean answerJettysError(Request request, Response response, Callback callback) {
    var refusal =
        new Refusal(
            response.getStatus(),
            response.getStatus() == 503
                ? "The server is stopping. Try again later."
                : "The request is not valid HTTP, or its headers are too large.");
    response.getHeaders().put("Content-Type", "application/json");
    response.write(
        true,
        ByteBuffer.wrap(
            Json.write(body(refusal, String.valueOf(request.getHttpURI().getPath())))
                .getBytes(UTF_8)),
        callback);
    return true;
  }

  private void route(String method, String path, Exchange exchange) {
    if (method.equals("OPTIONS")) {
      allowPreflight(exchange);
      return;
    }
    String key = open.containsKey(path) ? "" : guard.checkKey(exchange);
    Consumer<Work> post = posts.get(path);
    Consumer<Exchange> get =
        path.startsWith(MODEL)
            ? each ->
                each.send(200, catalogue.describe(catalogue.named(path.substring(MODEL.length()))))
            : open.getOrDefault(path, gets.get(path));
    if (post == null && get == null)
      throw new Refusal(
          404,
          "There is no such route. OpenAI's clients want a base URL that ends in /v1, and"
              + " Anthropic's one that does not.");
    if (post != null && method.equals("POST")) {
      work(post, exchange, key, path.endsWith("/rerank") ? Set.of("documents") : Set.of());
      return;
    }
    if (get != null && (method.equals("GET") || method.equals("HEAD"))) {
      get.accept(exchange);
      return;
    }
    exchange.setHeader("Allow", post != null ? "POST" : "GET, HEAD");
    throw new Refusal(405, "This route takes " + (post != null ? "POST" : "GET") + ".");
  }

  private void work(Consumer<Work> route, Exchange exchange, String key, Set<String> ownOptions) {
    if (!places.tryAcquire())
      throw new Refusal(429, "rate_limit_exceeded", null, "The queue is full. Try again shortly.");
    try (var work = new Work(exchange, exchange.body(), key, catalogue, metrics)) {
      ForeignOptions.refuse(work.body, ownOptions);
      route.accept(work);
      unread.report(work.body);
    } finally {
      places.release();
    }
  }

  private static void allowPreflight(Exchange exchange) {
    exchange.setHeader("Access-Control-Allow-Methods", "GET, POST");
    exchange.setHeader(
        "Access-Control-Allow-Headers",
        exchange.header("Access-Control-Request-Headers").replaceAll("[^\\w, -]", ""));
    exchange.setHeader("Access-Control-Max-Age", "600");
    exchange.send(204, "", new byte[0]);
  }

  private void refuse(Refusal refusal, String path, Exchange exchange) {
    if (refusal.status >= 500 && !path.equals("/health"))
      notices.accept("A request failed: " + refusal.getMessage());
    if (!exchange.isStreaming()) {
      if (refusal.status == 429 || refusal.status == 503) exchange.setHeader("Retry-After", "1");
      exchange.send(
          refusal.status,
          body(
              refusal,
              exchange.header("anthropic-version").isEmpty() || posts.containsKey(path)
                  ? path
                  : "/v1/messages"));
    } else if (path.equals("/v1/responses")) {
      Map<String, @Nullable Object> error = refusal.forOpenAi();
      error.put("type", "error");
      exchange.event("error", error);
    } else {
      exchange.event(path.startsWith("/v1/messages") ? "error" : "", body(refusal, path));
    }
  }

  private static Object body(Refusal refusal, String path) {
    return path.startsWith("/v1/messages")
        ? refusal.forAnthropic()
        : Map.of("error", refusal.forOpenAi());
  }
}
