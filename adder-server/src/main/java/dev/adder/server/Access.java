package dev.adder.server;

import dev.adder.Status;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.Set;

/**
 * Who may use the server, and how many at once.
 *
 * @param apiKeys those of which every request to the API must carry one, unless there are none
 * @param origins the other web origins whose pages may call it
 * @param hosts further names that it may be reached by
 * @param queue how many requests may wait beyond those being answered
 * @param allowsPull whether a request may download a model
 */
public record Access(
    String host,
    int port,
    Set<String> apiKeys,
    Set<String> origins,
    Set<String> hosts,
    int queue,
    boolean allowsPull) {
  public InetAddress address() {
    try {
      return InetAddress.getByName(host);
    } catch (UnknownHostException e) {
      throw Status.INVALID_ARGUMENT
          .error("'%s' is no address or known name. Check --host.", host)
          .because(e);
    }
  }
}
