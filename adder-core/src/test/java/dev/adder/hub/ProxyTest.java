package dev.adder.hub;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Reaches an HTTPS server on this machine through proxies on it that want a login. */
@Timeout(60)
class ProxyTest {
  private static final String LOGIN = "me:p@ss w#rd%";
  // No resolver knows this name, so only the proxy can reach it.
  private static final String HUB = "hub.invalid";
  private static SSLContext tls;
  private static Path certificate;
  private static HttpsServer hub;

  @BeforeAll
  static void startHub(@TempDir Path folder) throws Exception {
    Path file = folder.resolve("keys.p12");
    var keytool =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin/keytool").toString(),
                "-keystore",
                file.toString()));
    keytool.addAll(
        List.of(
            ("-genkeypair -keyalg EC -alias a -storepass secret -dname CN=a -ext"
                    + " san=ip:127.0.0.1,dns:"
                    + HUB)
                .split(" ", -1)));
    assertThat(new ProcessBuilder(keytool).start().waitFor()).isZero();
    KeyStore keys = KeyStore.getInstance(file.toFile(), "secret".toCharArray());
    certificate = Files.write(folder.resolve("hub.der"), keys.getCertificate("a").getEncoded());
    KeyManagerFactory managers = KeyManagerFactory.getInstance("PKIX");
    managers.init(keys, "secret".toCharArray());
    tls = SSLContext.getInstance("TLS");
    tls.init(managers.getKeyManagers(), null, null);
    hub = HttpsServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    hub.setHttpsConfigurator(new HttpsConfigurator(tls));
    hub.createContext(
        "/",
        exchange ->
            exchange.sendResponseHeaders(
                exchange.getRequestHeaders().containsKey("Proxy-Authorization") ? 400 : 204, -1));
    hub.start();
  }

  @AfterAll
  static void stopHub() {
    hub.stop(0);
  }

  private static int statusThrough(String proxy, String host) throws IOException {
    InetAddress loopback = InetAddress.getLoopbackAddress();
    try (ServerSocket listener =
        proxy.startsWith("https")
            ? tls.getServerSocketFactory().createServerSocket(0, 1, loopback)
            : new ServerSocket(0, 1, loopback)) {
      Thread.startVirtualThread(() -> serve(listener, proxy.startsWith("socks")));
      var connections =
          new Connections(
              new Environment(
                  Map.of(
                      "HTTPS_PROXY",
                      proxy + "127.0.0.1:" + listener.getLocalPort() + "/",
                      "HF_ENDPOINT",
                      "https://" + host,
                      "SSL_CERT_FILE",
                      certificate.toString())));
      return connections.get(connections.address("/"), 0).getResponseCode();
    }
  }

  private static void serve(ServerSocket listener, boolean socks) {
    try (Socket client = listener.accept();
        var target = new Socket(InetAddress.getLoopbackAddress(), hub.getAddress().getPort())) {
      var in = new DataInputStream(client.getInputStream());
      if (!(socks
          ? admitsBySocks(in, client.getOutputStream())
          : admitsByConnect(in, client.getOutputStream()))) return;
      Thread.startVirtualThread(
          new FutureTask<>(() -> target.getInputStream().transferTo(client.getOutputStream())));
      in.transferTo(target.getOutputStream());
    } catch (IOException left) {
      // The client has what it came for.
    }
  }

  private static boolean admitsByConnect(DataInputStream in, OutputStream out) throws IOException {
    var request = new StringBuilder();
    while (request.indexOf("\r\n\r\n") < 0) request.append((char) in.readByte());
    boolean known =
        request
            .toString()
            .contains(
                "Basic " + Base64.getEncoder().encodeToString(LOGIN.getBytes(UTF_8)) + "\r\n");
    out.write(("HTTP/1.1 " + (known ? 200 : 407) + " \r\n\r\n").getBytes(UTF_8));
    return known;
  }

  private static boolean admitsBySocks(DataInputStream in, OutputStream out) throws IOException {
    in.skipNBytes(in.readUnsignedShort() & 0xff);
    out.write(new byte[] {5, 2});
    String user = new String(in.readNBytes(in.readUnsignedShort() & 0xff), UTF_8);
    boolean known = LOGIN.equals(user + ":" + new String(in.readNBytes(in.read()), UTF_8));
    out.write(new byte[] {1, (byte) (known ? 0 : 1)});
    in.skipNBytes(4);
    in.skipNBytes(in.read() + 2L);
    out.write(new byte[] {5, 0, 0, 1, 0, 0, 0, 0, 0, 0});
    return known;
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "HTTP://", "https://", "socks5h://"})
  void aLoginIsSentWithoutAnySwitchOfTheJvms(String scheme) throws IOException {
    assertThat(statusThrough(scheme + LOGIN + "@", HUB)).isEqualTo(204);
    assertThat(statusThrough(scheme + "me:p%40ss%20w%23rd%25@", HUB)).isEqualTo(204);
    assertThatThrownBy(() -> statusThrough(scheme + "me:guess@", HUB))
        .hasMessageContaining("refuses this one")
        .hasMessageNotContaining("guess");
  }

  @Test
  void theHubsNameIsCheckedThroughATunnel() {
    assertThatThrownBy(() -> statusThrough(LOGIN + "@", "other.invalid"))
        .isInstanceOf(IOException.class)
        .hasMessageContaining("other.invalid");
  }

  @ParameterizedTest
  @CsvSource({
    "my_proxy:3128, my_proxy, 3128",
    "http://[::1]:8080/, ::1, 8080",
    "socks5://box, box, 1080",
    "https://box:, box, 443"
  })
  void addressesAreReadAsCurlReadsThem(String value, String host, int port) {
    assertThat(ProxyAddress.parse(value))
        .extracting(ProxyAddress::host, ProxyAddress::port)
        .containsExactly(host, port);
  }

  @ParameterizedTest
  @CsvSource({
    "10.0.0.0/8, 10.1.2.3, true",
    "10.0.0.0/8, 11.1.2.3, false",
    "::1, [::1], true",
    ".corp:443, hub.corp, true",
    "corp, mycorp, false"
  })
  void noProxyTakesNamesAndNetworks(String entry, String host, boolean exempt) {
    assertThat(
            new Environment(Map.of("HTTPS_PROXY", "box", "NO_PROXY", entry))
                .proxy(URI.create("https://" + host))
                .isEmpty())
        .isEqualTo(exempt);
  }
}
