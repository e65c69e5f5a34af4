package dev.adder.hub;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.net.SocketAddress;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;

/**
 * Makes TLS connections through a proxy. Java's own tunnels send a login only if a switch or an
 * authenticator is set for the whole JVM, which a library must leave alone, and never reach the
 * proxy by TLS.
 */
final class Tunnels extends SSLSocketFactory {
  private static final int LONGEST_REPLY = 1 << 16;

  private final ProxyAddress proxy;
  private final SSLSocketFactory tls;

  Tunnels(ProxyAddress proxy, SSLSocketFactory tls) {
    this.proxy = proxy;
    this.tls = tls;
  }

  // Java connects this socket to the target, and then has it secured. It goes to the proxy instead.
  @Override
  public Socket createSocket() {
    return new Socket(Proxy.NO_PROXY) {
      @Override
      public void connect(SocketAddress target, int timeout) throws IOException {
        super.connect(new InetSocketAddress(proxy.host(), proxy.port()), timeout);
      }
    };
  }

  @Override
  public Socket createSocket(Socket toProxy, String host, int port, boolean closesIt)
      throws IOException {
    try {
      Socket tunnel = proxy.scheme().equals("https") ? secured(toProxy) : toProxy;
      if (proxy.isSocks()) openBySocks(tunnel, host, port);
      else openByConnect(tunnel, host + ":" + port);
      return tls.createSocket(tunnel, host, port, true);
    } catch (IOException e) {
      toProxy.close();
      // After an IOException here, Java would try again without the proxy.
      throw new UncheckedIOException(e);
    } catch (AdderException e) {
      toProxy.close();
      throw e;
    }
  }

  private Socket secured(Socket toProxy) throws IOException {
    var secure = (SSLSocket) tls.createSocket(toProxy, proxy.host(), proxy.port(), true);
    SSLParameters parameters = secure.getSSLParameters();
    parameters.setEndpointIdentificationAlgorithm("HTTPS");
    secure.setSSLParameters(parameters);
    return secure;
  }

  private void openByConnect(Socket socket, String target) throws IOException {
    String login = proxy.hasLogin() ? "Proxy-Authorization: " + proxy.authorization() + "\r\n" : "";
    socket
        .getOutputStream()
        .write(
            ("CONNECT " + target + " HTTP/1.1\r\nHost: " + target + "\r\n" + login + "\r\n")
                .getBytes(US_ASCII));
    var in = new DataInputStream(socket.getInputStream());
    var reply = new StringBuilder();
    while (reply.length() < LONGEST_REPLY && reply.indexOf("\r\n\r\n", reply.length() - 4) < 0)
      reply.append((char) in.readUnsignedByte());
    String status = reply.toString().replaceFirst("(?s)HTTP/\\S+ (\\d{3}).*", "$1");
    if (status.equals("407")) throw ProxyAddress.refusesLogin();
    if (!status.matches("2\\d\\d"))
      throw new IOException(
          status.length() == 3
              ? "the proxy answered HTTP " + status
              : "the proxy does not speak HTTP");
  }

  // RFC 1928, with the login of RFC 1929.
  private void openBySocks(Socket socket, String host, int port) throws IOException {
    var in = new DataInputStream(socket.getInputStream());
    var out = new DataOutputStream(new BufferedOutputStream(socket.getOutputStream()));
    out.write(new byte[] {5, 2, 0, 2});
    out.flush();
    int method = in.readUnsignedShort() & 0xff;
    if (method != 0) {
      if (method != 2) throw ProxyAddress.refusesLogin();
      out.write(1);
      writeCounted(proxy.user(), out);
      writeCounted(proxy.password(), out);
      out.flush();
      if ((in.readUnsignedShort() & 0xff) != 0) throw ProxyAddress.refusesLogin();
    }
    out.write(new byte[] {5, 1, 0, 3});
    writeCounted(host, out);
    out.writeShort(port);
    out.flush();
    int reply = in.readInt();
    if ((reply >> 16 & 0xff) != 0) throw new IOException("the proxy could not reach it");
    int addressType = reply & 0xff;
    in.skipNBytes(2 + (addressType == 1 ? 4 : addressType == 4 ? 16 : in.readUnsignedByte()));
  }

  private static void writeCounted(String text, DataOutputStream out) throws IOException {
    byte[] bytes = text.getBytes(UTF_8);
    out.write(bytes.length);
    out.write(bytes);
  }

  @Override
  public String[] getDefaultCipherSuites() {
    return tls.getDefaultCipherSuites();
  }

  @Override
  public String[] getSupportedCipherSuites() {
    return tls.getSupportedCipherSuites();
  }

  @Override
  public Socket createSocket(String host, int port) throws IOException {
    throw bypassesProxy();
  }

  @Override
  public Socket createSocket(String host, int port, InetAddress local, int localPort)
      throws IOException {
    throw bypassesProxy();
  }

  @Override
  public Socket createSocket(InetAddress host, int port) throws IOException {
    throw bypassesProxy();
  }

  @Override
  public Socket createSocket(InetAddress host, int port, InetAddress local, int localPort)
      throws IOException {
    throw bypassesProxy();
  }

  private IOException bypassesProxy() {
    return new IOException("no tunnel could be opened through the proxy " + proxy);
  }
}
