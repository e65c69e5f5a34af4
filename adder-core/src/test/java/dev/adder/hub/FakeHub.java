package dev.adder.hub;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.adder.io.Json;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * A hub with one repository, whose large files redirect to a second server, as the real one's do.
 */
final class FakeHub implements AutoCloseable {
  static final String COMMIT = "c".repeat(40);

  final Map<String, byte[]> files = new TreeMap<>();
  final List<String> requests = new CopyOnWriteArrayList<>();
  final AtomicInteger connectionsToDrop = new AtomicInteger();
  volatile String listed = COMMIT;
  volatile boolean corrupts;
  volatile boolean ignoresRanges;
  volatile boolean hidesHashes;
  volatile String objectHash = "SHA-1";
  private final HttpServer hub = start("hub");
  private final HttpServer store = start("store");

  String address() {
    return address(hub);
  }

  private static String address(HttpServer server) {
    return "http://127.0.0.1:" + server.getAddress().getPort();
  }

  private HttpServer start(String name) {
    try {
      HttpServer server =
          HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
      server.createContext(
          "/",
          exchange -> {
            try (exchange) {
              requests.add(
                  String.join(
                      " ",
                      name,
                      exchange.getRequestURI().toString(),
                      exchange.getRequestHeaders().getFirst("Range"),
                      exchange.getRequestHeaders().getFirst("Authorization")));
              answer(exchange, exchange.getRequestURI().getPath());
            }
          });
      server.start();
      return server;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void answer(HttpExchange exchange, String path) throws IOException {
    String resolve = "/me/model/resolve/" + COMMIT + "/";
    if (path.equals("/api/models/me/model/revision/main")) {
      send(exchange, Map.of("sha", COMMIT));
    } else if (path.startsWith("/api/models/me/model/tree/" + listed)) {
      boolean first = !exchange.getRequestURI().getQuery().contains("cursor");
      if (first)
        exchange
            .getResponseHeaders()
            .add("Link", "<" + address() + path + "?cursor=1>; rel=\"next\"");
      send(
          exchange,
          files.keySet().stream()
              .skip(first ? 0 : 1)
              .limit(first ? 1 : 99)
              .map(this::entry)
              .toList());
    } else if (path.startsWith(resolve) && !path.endsWith(".json")) {
      exchange
          .getResponseHeaders()
          .add(
              "Location",
              address(store)
                  + "/blob/"
                  + exchange.getRequestURI().getRawPath().substring(resolve.length()));
      exchange.sendResponseHeaders(302, -1);
    } else if (path.startsWith(resolve) || path.startsWith("/blob/")) {
      sendFile(
          exchange,
          files.get(path.substring(path.startsWith(resolve) ? resolve.length() : 6)).clone());
    } else {
      exchange.sendResponseHeaders(path.contains("gated") ? 403 : 404, -1);
    }
  }

  private void sendFile(HttpExchange exchange, byte[] bytes) throws IOException {
    String range = ignoresRanges ? null : exchange.getRequestHeaders().getFirst("Range");
    int from = range == null ? 0 : Integer.parseInt(range.replaceAll("\\D", ""));
    if (corrupts) bytes[bytes.length - 1]++;
    exchange.sendResponseHeaders(range == null ? 200 : 206, bytes.length - from);
    exchange
        .getResponseBody()
        .write(
            bytes, from, (bytes.length - from) / (connectionsToDrop.getAndDecrement() > 0 ? 2 : 1));
    exchange.getResponseBody().flush();
  }

  private Map<String, Object> entry(String path) {
    byte[] bytes = files.get(path);
    String object =
        hash(
            objectHash,
            ("blob " + bytes.length + "\0" + new String(bytes, ISO_8859_1)).getBytes(ISO_8859_1));
    var entry =
        new HashMap<String, Object>(
            Map.of("type", "file", "path", path, "size", bytes.length, "oid", object));
    if (!path.endsWith(".json"))
      entry.put(
          "lfs",
          Map.of(
              "oid", hidesHashes ? "*".repeat(64) : hash("SHA-256", bytes), "size", bytes.length));
    return entry;
  }

  static String hash(String algorithm, byte[] bytes) {
    try {
      return HexFormat.of().formatHex(MessageDigest.getInstance(algorithm).digest(bytes));
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }

  private static void send(HttpExchange exchange, Object document) throws IOException {
    exchange.sendResponseHeaders(200, 0);
    exchange.getResponseBody().write(Json.write(document).getBytes(UTF_8));
  }

  @Override
  public void close() {
    hub.stop(0);
    store.stop(0);
  }
}
