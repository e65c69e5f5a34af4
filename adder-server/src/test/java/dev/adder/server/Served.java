package dev.adder.server;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.chat.Downloads;
import dev.adder.chat.KeepAlive;
import dev.adder.chat.ModelPool;
import dev.adder.chat.Offer;
import dev.adder.chat.Offers;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.testing.Fixtures;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;

/** A server on a free port, with its models and a client. Bodies may have ' for ". */
final class Served implements AutoCloseable {
  static final Access OPEN = new Access("127.0.0.1", 0, Set.of(), Set.of(), Set.of(), 1000, false);
  static final Access KEYED =
      new Access(
          "127.0.0.1",
          0,
          Set.of("secret", "other"),
          Set.of("https://friend.example"),
          Set.of(),
          0,
          false);
  static final Settings SMALL = Fixtures.quiet().withDevice("cpu").withThreads(1).withParallel(2);

  final HttpClient client =
      HttpClient.newBuilder()
          .proxy(HttpClient.Builder.NO_PROXY)
          .version(HttpClient.Version.HTTP_1_1)
          .build();
  final List<String> notices = new CopyOnWriteArrayList<>();
  final List<String> loadings = new CopyOnWriteArrayList<>();
  final Server server;
  final ModelPool pool;
  private final Offers offers;

  Served(Access access, Duration patience, Offers offers) {
    this.offers = offers;
    server = new Server(access, patience);
    pool = new ModelPool(!offers.isSingle(), Fixtures.into(loadings));
    server.start(offers, pool, Fixtures.into(notices));
  }

  /** Serves files under their names, less the extension. */
  Served(Access access, Duration patience, Settings settings, Path... models) {
    this(
        access,
        patience,
        new Offers(
            Stream.of(models)
                .map(
                    path ->
                        Offers.Declared.plain(
                            path.getFileName().toString().replace(".gguf", ""),
                            path.toString(),
                            KeepAlive.FOR_EVER))
                .toList(),
            downloads(models[0].resolveSibling("none")),
            settings,
            _ -> settings,
            null));
  }

  /** Returns the downloads in a folder's "ollama" and "hub". */
  static Downloads downloads(Path folder) {
    return new Downloads(
        Map.of(
            "OLLAMA_MODELS",
            folder.resolve("ollama").toString(),
            "HF_HUB_CACHE",
            folder.resolve("hub").toString(),
            "HF_HUB_OFFLINE",
            "1"));
  }

  ModelPool.Lease lease(String id) {
    Offer offer = offers.find(id).orElseThrow();
    return pool.acquire(offer, offer.keepAlive(), () -> false);
  }

  List<String> loaded() {
    return pool.held().stream().map(held -> held.offer().id()).toList();
  }

  URI at(String path) {
    return URI.create(server.url() + path);
  }

  HttpResponse<String> post(String path, String body, String... headers) throws Exception {
    var request =
        HttpRequest.newBuilder(at(path))
            .header("X-Api-Key", "secret")
            .POST(HttpRequest.BodyPublishers.ofString(body.replace('\'', '"')));
    for (int i = 0; i < headers.length; i += 2) request.setHeader(headers[i], headers[i + 1]);
    return client.send(request.build(), HttpResponse.BodyHandlers.ofString());
  }

  Metadata answer(String path, String body, String... headers) throws Exception {
    return parsed(post(path, body, headers));
  }

  Metadata get(String path) throws Exception {
    return parsed(
        client.send(
            HttpRequest.newBuilder(at(path)).header("X-Api-Key", "secret").build(),
            HttpResponse.BodyHandlers.ofString()));
  }

  @Override
  public void close() {
    client.shutdownNow();
    pool.close();
    server.close();
  }

  private static Metadata parsed(HttpResponse<String> response) {
    assertThat(response.statusCode()).as(response.body()).isEqualTo(200);
    return Metadata.of("", Json.parse(response.body(), "", Status.INVALID_ARGUMENT));
  }
}
