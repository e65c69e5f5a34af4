package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.io.Digests;
import java.security.MessageDigest;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import org.eclipse.jetty.http.HttpURI;

/**
 * Keeps out callers without the key, and web pages that would drive the server through a user's
 * browser.
 */
final class Guard {
  private static final Pattern LOCAL =
      Pattern.compile(
          "localhost|.*\\.localhost|\\[[0-9a-f:.]+]|\\d{1,3}(\\.\\d{1,3}){3}|host\\.docker\\.internal");

  // Editors and other desktop programs have schemes of their own, which no web page can.
  private static final Pattern DESKTOP =
      Pattern.compile("(app|tauri|vscode-file|vscode-webview)://[\\w.-]*");

  private final Access access;
  private final boolean loopback;

  Guard(Access access) {
    this.access = access;
    loopback = access.address().isLoopbackAddress();
  }

  /**
   * Throws unless the request comes from where it may, and tells a browser if it is from an allowed
   * origin.
   */
  void checkSource(Exchange exchange, HttpURI address) {
    String host = String.valueOf(address.getHost()).toLowerCase(Locale.ROOT);
    // A stranger's name that resolves to this machine would make their page look like our own.
    boolean known =
        LOCAL.matcher(host).matches()
            || host.equalsIgnoreCase(access.host())
            || access.hosts().contains(host)
            || !loopback && (!access.apiKeys().isEmpty() || !host.contains("."));
    if (!known)
      throw new Refusal(
          403,
          "The server does not answer to this host name. Use its address, or start it with"
              + " --allow-host.");
    String origin = exchange.header("Origin").toLowerCase(Locale.ROOT);
    if (origin.isEmpty()
        || origin.replaceFirst("^https?://", "").equalsIgnoreCase(exchange.header("Host"))) return;
    boolean admitted = access.origins().contains(origin) || DESKTOP.matcher(origin).matches();
    if (!admitted && !access.origins().contains("*"))
      throw new Refusal(
          403, "Pages of this origin may not use the server. Start it with --allow-origin.");
    exchange.setHeader("Access-Control-Allow-Origin", admitted ? origin : "*");
    exchange.setHeader("Access-Control-Expose-Headers", "Retry-After");
    exchange.setHeader("Vary", "Origin");
  }

  /** Returns the key that a request carries, or "" if the server has none. */
  String checkKey(Exchange exchange) {
    if (access.apiKeys().isEmpty()) return "";
    for (String offered :
        List.of(
            exchange.header("Authorization").replaceFirst("(?i)^Bearer +", ""),
            exchange.header("X-Api-Key"))) {
      byte[] digest = Digests.sha256(offered.getBytes(UTF_8));
      if (access.apiKeys().stream()
          .anyMatch(key -> MessageDigest.isEqual(Digests.sha256(key.getBytes(UTF_8)), digest)))
        return offered;
    }
    exchange.setHeader("WWW-Authenticate", "Bearer");
    throw new Refusal(
        401,
        "invalid_api_key",
        null,
        "The API key is missing or wrong. Send one that the server was started with.");
  }
}
