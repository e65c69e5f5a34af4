package dev.adder.hub;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import dev.adder.Status;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.URLDecoder;
import java.util.Base64;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A proxy as curl and Python's clients take it: the scheme and the port may be missing, and a
 * password need not be escaped.
 *
 * @param user who logs in, or "" if nobody does
 */
record ProxyAddress(String scheme, String host, int port, String user, String password) {
  private static final Pattern FORM =
      Pattern.compile(
          "(?i)(?:(?<scheme>https?|socks(?:4a?|5h?)?)://)?(?!\\w+://)(?:(?<user>[^:]*)(?::(?<password>.*))?@)?"
              + "(?<host>[\\w.-]+|\\[[\\p{XDigit}:.]+])(?::(?<port>\\d{1,5})?)?(?:/[^@]*)?");
  private static final int SOCKS_PORT = 1080;

  // The value is left out of the message, since it may hold a password.
  static ProxyAddress parse(String value) {
    Matcher parts = FORM.matcher(value);
    if (!parts.matches()
        || parts.group("port") != null && Integer.parseInt(parts.group("port")) > 65_535)
      throw Status.INVALID_ARGUMENT.error(
          "The proxy variable is not an address such as http://user:password@host:3128 or"
              + " socks5://host. Correct it or unset it.");
    String scheme =
        Objects.requireNonNullElse(parts.group("scheme"), "http").toLowerCase(Locale.ROOT);
    int usualPort = scheme.equals("http") ? 80 : scheme.equals("https") ? 443 : SOCKS_PORT;
    return new ProxyAddress(
        scheme,
        parts.group("host").replaceAll("[\\[\\]]", ""),
        parts.group("port") == null ? usualPort : Integer.parseInt(parts.group("port")),
        unescaped(parts.group("user")),
        unescaped(parts.group("password")));
  }

  private static String unescaped(@Nullable String text) {
    return text == null
        ? ""
        : URLDecoder.decode(
            text.replaceAll("%(?!\\p{XDigit}{2})", "%25").replace("+", "%2B"), UTF_8);
  }

  boolean isSocks() {
    return scheme.startsWith("socks");
  }

  boolean hasLogin() {
    return !user.isEmpty();
  }

  String authorization() {
    return "Basic " + Base64.getEncoder().encodeToString((user + ":" + password).getBytes(UTF_8));
  }

  Proxy forJava() {
    return new Proxy(
        isSocks() ? Proxy.Type.SOCKS : Proxy.Type.HTTP, new InetSocketAddress(host, port));
  }

  static AdderException refusesLogin() {
    return Status.INVALID_ARGUMENT.error(
        "The proxy wants a login, or refuses this one. Put user:password@ before its host in"
            + " HTTPS_PROXY.");
  }

  @Override
  public String toString() {
    return host + ":" + port;
  }
}
