package dev.adder.hub;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.TextFile;
import java.math.BigInteger;
import java.net.InetAddress;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The variables that Hugging Face's own clients obey. */
record Environment(Map<String, String> variables) {
  private static final Pattern VARIABLE = Pattern.compile("\\$\\w+|\\$\\{\\w+}");

  /** Returns the first of these variables that is set and not blank. */
  Optional<String> get(String... names) {
    return Stream.of(names)
        .map(name -> variables.getOrDefault(name, "").strip())
        .filter(value -> !value.isEmpty())
        .findFirst();
  }

  Path cache() {
    return get("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")
        .map(this::path)
        .orElseGet(() -> home().resolve("hub"));
  }

  boolean offline() {
    return isOn("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE");
  }

  private boolean isOn(String... names) {
    return get(names).filter(value -> value.matches("(?i)1|true|yes|on")).isPresent();
  }

  URI endpoint() {
    return address(
        "HF_ENDPOINT", get("HF_ENDPOINT").orElse("https://huggingface.co").replaceFirst("/+$", ""));
  }

  Optional<String> token() {
    if (isOn("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return Optional.empty();
    Path file = get("HF_TOKEN_PATH").map(this::path).orElseGet(() -> home().resolve("token"));
    Optional<String> token =
        get("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")
            .or(
                () ->
                    Files.isRegularFile(file)
                        ? Optional.of(TextFile.read(file).strip())
                        : Optional.empty());
    if (token.isPresent() && !token.get().matches("\\p{Graph}*")) {
      throw Status.INVALID_ARGUMENT.error(
          "The Hugging Face token has spaces or other odd characters. Set HF_TOKEN to the token"
              + " alone.");
    }
    return token.filter(value -> !value.isEmpty());
  }

  /** Returns the proxy for an address, unless NO_PROXY exempts its host. */
  Optional<ProxyAddress> proxy(URI target) {
    String host = target.getHost().toLowerCase(Locale.ROOT).replaceAll("[\\[\\]]", "");
    boolean exempt =
        Pattern.compile("[,\\s]+")
            .splitAsStream(get("no_proxy", "NO_PROXY").orElse("").toLowerCase(Locale.ROOT))
            .map(
                entry ->
                    entry
                        .replaceFirst("^\\*?\\.", "")
                        .replaceFirst("^([^:]*|\\[.*]):\\d+$", "$1")
                        .replaceAll("[\\[\\]]", ""))
            .anyMatch(
                entry ->
                    entry.equals("*")
                        || host.equals(entry)
                        || host.endsWith("." + entry)
                        || isInNetwork(host, entry));
    String name = target.getScheme() + "_proxy";
    return get(name, name.toUpperCase(Locale.ROOT), "all_proxy", "ALL_PROXY")
        .filter(_ -> !exempt)
        .map(ProxyAddress::parse);
  }

  private static boolean isInNetwork(String host, String network) {
    String[] parts = network.split("/", -1);
    if (parts.length != 2) return false;
    try {
      byte[] address = InetAddress.ofLiteral(host).getAddress();
      var different =
          new BigInteger(1, address)
              .xor(new BigInteger(1, InetAddress.ofLiteral(parts[0]).getAddress()));
      return different.bitLength() <= 8 * address.length - Integer.parseInt(parts[1]);
    } catch (IllegalArgumentException notAnAddress) {
      return false;
    }
  }

  static boolean isWeb(URI address) {
    return address.getHost() != null
        && ("http".equals(address.getScheme()) || "https".equals(address.getScheme()));
  }

  // The value is left out of the message, since it may hold a password.
  private static URI address(String name, String value) {
    AdderException wrong =
        Status.INVALID_ARGUMENT.error(
            "%s is not an http or https address. Correct it or unset it.", name);
    try {
      var address = new URI(value);
      if (isWeb(address)) return address;
    } catch (URISyntaxException e) {
      throw wrong;
    }
    throw wrong;
  }

  private Path home() {
    return get("HF_HOME")
        .map(this::path)
        .orElseGet(() -> path(get("XDG_CACHE_HOME").orElse("~/.cache")).resolve("huggingface"));
  }

  // Files of settings often leave a variable in a path unexpanded.
  private Path path(String given) {
    String value =
        VARIABLE
            .matcher(given)
            .replaceAll(
                found ->
                    Matcher.quoteReplacement(
                        variables.getOrDefault(
                            found.group().replaceAll("[${}]", ""), found.group())));
    return Path.of(
        value.equals("~") || value.startsWith("~/")
            ? get("HOME").orElse(System.getProperty("user.home")) + value.substring(1)
            : value);
  }
}
