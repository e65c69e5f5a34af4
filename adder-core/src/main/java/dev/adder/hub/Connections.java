package dev.adder.hub;

import static java.util.Objects.requireNonNull;

import dev.adder.Status;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLConnection;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;

/** HTTP to the hub. It follows redirects itself, so that the token goes to the hub alone. */
final class Connections {
  private static final int MAX_REDIRECTS = 8;
  private static final int CONNECT_MILLIS = 15_000;

  private final Environment environment;
  private final Optional<SSLSocketFactory> trust;
  private final int readMillis;
  // Java reuses a connection only with the factory that made it.
  private final Map<ProxyAddress, Tunnels> tunnels = new HashMap<>();

  Connections(Environment environment) {
    this.environment = environment;
    trust =
        environment
            .get("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")
            .map(Path::of)
            .filter(Files::isRegularFile)
            .map(Connections::trusting);
    readMillis =
        1000
            * environment
                .get("HF_HUB_DOWNLOAD_TIMEOUT")
                .filter(value -> value.matches("[1-9]\\d{0,4}"))
                .map(Integer::parseInt)
                .orElse(60);
  }

  URI address(String path) {
    return URI.create(environment.endpoint() + path);
  }

  /** Asks for something from a byte onwards, and returns the response that is no redirect. */
  HttpURLConnection get(URI first, long from) throws IOException {
    URI address = first;
    boolean onHub = true;
    for (int hops = 0; hops <= MAX_REDIRECTS; hops++) {
      if (!Environment.isWeb(address)
          || environment.endpoint().getScheme().equals("https")
              && !address.getScheme().equals("https")) {
        throw Status.DEVICE_ERROR.error(
            "The hub redirected to an insecure address. Check HF_ENDPOINT.");
      }
      onHub &= origin(address).equals(origin(environment.endpoint()));
      HttpURLConnection connection = open(address);
      if (onHub)
        environment
            .token()
            .ifPresent(token -> connection.setRequestProperty("Authorization", "Bearer " + token));
      if (from > 0) connection.setRequestProperty("Range", "bytes=" + from + "-");
      String location =
          status(connection) / 100 == 3 ? connection.getHeaderField("Location") : null;
      if (location == null) return connection;
      connection.disconnect();
      address = resolve(address, location);
    }
    throw new IOException("too many redirects");
  }

  private static int status(HttpURLConnection connection) throws IOException {
    try {
      return connection.getResponseCode();
    } catch (UncheckedIOException fromTunnel) {
      throw requireNonNull(fromTunnel.getCause());
    }
  }

  static URI resolve(URI base, String location) throws IOException {
    try {
      return base.resolve(new URI(location));
    } catch (URISyntaxException e) {
      throw new IOException("a malformed link", e);
    }
  }

  /** Throws for a response that is no success: an IOException where trying again may help. */
  static void check(HttpURLConnection response, String what) throws IOException {
    int status = response.getResponseCode();
    if (status / 100 == 2) return;
    response.disconnect();
    throw switch (status) {
      case 401, 403 ->
          Status.NOT_FOUND.error(
              "The hub will not serve %s (HTTP %d). Check the name; for a gated or private model,"
                  + " accept its terms and set HF_TOKEN.",
              what, status);
      case 407 -> ProxyAddress.refusesLogin();
      case 404 ->
          Status.NOT_FOUND.error("There is no %s, here or on the hub. Check the name.", what);
      case 429 ->
          throw new IOException("HTTP 429, too many requests; wait five minutes, or set HF_TOKEN");
      default -> throw new IOException("HTTP " + status);
    };
  }

  private HttpURLConnection open(URI address) throws IOException {
    Optional<ProxyAddress> proxy = environment.proxy(address);
    HttpURLConnection connection =
        proxy.isEmpty()
            ? trusted(address.toURL().openConnection())
            : openThrough(proxy.get(), address);
    connection.setInstanceFollowRedirects(false);
    connection.setConnectTimeout(CONNECT_MILLIS);
    connection.setReadTimeout(readMillis);
    connection.setRequestProperty("User-Agent", "adder");
    connection.setRequestProperty("Accept", "*/*");
    return connection;
  }

  private HttpURLConnection openThrough(ProxyAddress proxy, URI address) throws IOException {
    boolean needsTunnels =
        proxy.isSocks()
            ? proxy.hasLogin() && !proxy.scheme().contains("4")
            : !proxy.scheme().equals("http");
    if (address.getScheme().equals("https") && (needsTunnels || !proxy.isSocks())) {
      var secure = (HttpsURLConnection) address.toURL().openConnection(Proxy.NO_PROXY);
      secure.setSSLSocketFactory(
          tunnels.computeIfAbsent(
              proxy,
              _ ->
                  new Tunnels(
                      proxy, trust.orElseGet(HttpsURLConnection::getDefaultSSLSocketFactory))));
      return secure;
    }
    if (needsTunnels)
      throw Status.UNSUPPORTED.error(
          "The proxy %s can be used only for an https hub. Correct HF_ENDPOINT, or add its host to"
              + " NO_PROXY.",
          proxy);
    HttpURLConnection connection = trusted(address.toURL().openConnection(proxy.forJava()));
    if (proxy.hasLogin() && !proxy.isSocks())
      connection.setRequestProperty("Proxy-Authorization", proxy.authorization());
    return connection;
  }

  private HttpURLConnection trusted(URLConnection connection) {
    if (connection instanceof HttpsURLConnection secure)
      trust.ifPresent(secure::setSSLSocketFactory);
    return (HttpURLConnection) connection;
  }

  private static String origin(URI address) {
    return address.getScheme()
        + "://"
        + address.getHost().toLowerCase(Locale.ROOT)
        + ":"
        + port(address);
  }

  private static int port(URI address) {
    return address.getPort() >= 0
        ? address.getPort()
        : address.getScheme().equals("https") ? 443 : 80;
  }

  private static SSLSocketFactory trusting(Path bundle) {
    try (InputStream in = Files.newInputStream(bundle)) {
      KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
      store.load(null, null);
      for (Certificate certificate :
          CertificateFactory.getInstance("X.509")
              .generateCertificates(new BufferedInputStream(in))) {
        store.setCertificateEntry("ca" + store.size(), certificate);
      }
      TrustManagerFactory managers =
          TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
      managers.init(store);
      SSLContext context = SSLContext.getInstance("TLS");
      context.init(null, managers.getTrustManagers(), null);
      return context.getSocketFactory();
    } catch (IOException | GeneralSecurityException e) {
      throw Status.INVALID_ARGUMENT
          .error(
              "%s is not a bundle of certificates. Correct REQUESTS_CA_BUNDLE or SSL_CERT_FILE.",
              bundle)
          .because(e);
    }
  }
}
