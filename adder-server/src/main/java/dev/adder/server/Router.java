package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.Json;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.util.Callback;

/**
 * Sends each request past the guards to its route, and turns each failure into its protocol's
 * error.
 */
final class Router extends Handler.Abstract {
  private static final String MODEL = "/v1/models/";

  // nginx's status for this, which only the metrics will see.
  private static final int CLIENT_LEFT = 499;

  private final Guard guard;
  private final Catalogue catalogue;
  private final Metrics metrics;
  private final Consumer<String> notices;
  private final Remarks remarks;
  private final int queue;
  private final AtomicInteger underWay = new AtomicInteger();
  private final Map<String, Consumer<Exchange>> open = new HashMap<>(Page.routes());
  private final Map<String, Consumer<Exchange>> gets;
  private final Map<String, Route> posts;

  Router(Access access, Catalogue catalogue, Consumer<String> notices) {
    this.catalogue = catalogue;
    this.notices = notices;
    guard = new Guard(access);
    remarks = new Remarks(notices);
    metrics = new Metrics(catalogue);
    queue = access.queue();
    posts = Route.all(access.allowsPull());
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
            exchange -> exchange.send(200, catalogue.describe()),
            "/api/tags",
            exchange -> exchange.send(200, OllamaModels.tags(catalogue)),
            "/api/ps",
            exchange -> exchange.send(200, OllamaModels.loaded(catalogue)),
            "/api/version",
            exchange -> exchange.send(200, Map.of("version", OllamaModels.VERSION)));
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
      refuse(
          e.status() == Status.CANCELLED && exchange.isGone()
              ? new Refusal(CLIENT_LEFT, String.valueOf(e.getMessage()))
              : Refusal.of(e),
          path,
          exchange);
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
            Json.write(
                    Protocol.guessed(String.valueOf(request.getHttpURI().getPath()), false)
                        .body(refusal))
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
    Route post = posts.get(path);
    Consumer<Exchange> get =
        path.startsWith(MODEL)
            ? each ->
                each.send(200, catalogue.describe(catalogue.named(path.substring(MODEL.length()))))
            : open.getOrDefault(path, gets.get(path));
    if (post == null && get == null) throw new Refusal(404, whyNoRoute(path));
    if (post != null && method.equals("POST")) {
      work(post, exchange, key);
      return;
    }
    if (get != null && (method.equals("GET") || method.equals("HEAD"))) {
      get.accept(exchange);
      return;
    }
    exchange.setHeader("Allow", post != null ? "POST" : "GET, HEAD");
    throw new Refusal(405, "This route takes " + (post != null ? "POST" : "GET") + ".");
  }

  private String whyNoRoute(String path) {
    Predicate<String> exists = other -> posts.containsKey(other) || gets.containsKey(other);
    if (exists.test("/v1" + path))
      return "There is no such route. Add /v1 to the client's base URL.";
    if (exists.test(path.replaceFirst("^/v1", "")))
      return "There is no such route. Take /v1 off the client's base URL.";
    if (path.matches("/api/(create|copy|delete|push|blobs/.*)"))
      return "Adder never changes Ollama's store. Use `ollama` for that, or `adder pull` and `adder"
          + " remove` for the hub's models.";
    return "Adder has no such route. It has "
        + Stream.concat(posts.keySet().stream(), gets.keySet().stream())
            .sorted()
            .collect(Collectors.joining(", "))
        + ".";
  }

  private void work(Route route, Exchange exchange, String key) {
    try {
      if (underWay.incrementAndGet() > queue + catalogue.pool().places())
        throw new Refusal(
            429, "rate_limit_exceeded", null, "The queue is full. Try again shortly.");
      try (Form form = route.takesForm() ? Form.read(exchange) : null;
          var work =
              new Work(
                  exchange,
                  form == null ? exchange.body() : form.fields(),
                  form == null ? null : form.file().path(),
                  key,
                  catalogue,
                  metrics,
                  remarks)) {
        ForeignOptions.refuse(work.body, route.ownOptions());
        route.handler().accept(work);
        remarks.onUnread(work.body);
      }
    } finally {
      underWay.decrementAndGet();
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
    Route route = posts.get(path);
    Protocol protocol =
        route != null
            ? route.protocol()
            : Protocol.guessed(path, !exchange.header("anthropic-version").isEmpty());
    if (exchange.isStreaming()) {
      protocol.interrupt(exchange, refusal);
      return;
    }
    if (refusal.status == 429 || refusal.status == 503) exchange.setHeader("Retry-After", "1");
    exchange.send(refusal.status, protocol.body(refusal));
  }
}
