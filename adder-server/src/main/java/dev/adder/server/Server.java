package dev.adder.server;

import dev.adder.Listener;
import dev.adder.Sampling;
import dev.adder.Status;
import dev.adder.chat.ModelPool;
import dev.adder.chat.Offers;
import dev.adder.chat.Preset;
import java.io.IOException;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Executors;
import org.eclipse.jetty.server.Connector;
import org.eclipse.jetty.server.HttpConfiguration;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.server.handler.GracefulHandler;
import org.eclipse.jetty.util.thread.QueuedThreadPool;

/** Serves models over HTTP, a virtual thread for each request. */
public final class Server implements AutoCloseable {
  private static final Duration DRAIN = Duration.ofSeconds(60);
  private static final int BACKLOG = 1024;
  private static final int HEADER_BYTES = 64 << 10;

  private final Access access;
  private final org.eclipse.jetty.server.Server jetty;
  private final ServerConnector connector;
  private final HttpConfiguration http = new HttpConfiguration();
  private final Duration patience;

  /**
   * Takes the port at once, so that a clash shows before any model is loaded.
   *
   * @param patience how long a client may neither send nor read
   */
  public Server(Access access, Duration patience) {
    this.access = access;
    var threads = new QueuedThreadPool();
    threads.setVirtualThreadsExecutor(Executors.newVirtualThreadPerTaskExecutor());
    threads.setReservedThreads(0);
    jetty = new org.eclipse.jetty.server.Server(threads);
    jetty.setStopTimeout(DRAIN.toMillis());
    this.patience = patience;
    http.setSendServerVersion(false);
    http.setRequestHeaderSize(HEADER_BYTES);
    // A model's id has slashes, which clients encode. No path here names a file.
    http.setUriCompliance(org.eclipse.jetty.http.UriCompliance.LEGACY);
    try {
      connector = listen(access.port());
    } catch (IOException e) {
      throw Status.INVALID_ARGUMENT
          .error(
              "Port %d of %s cannot be used (%s). Choose another with --port, or check --host.",
              access.port(),
              access.host(),
              Objects.requireNonNullElse(e.getCause(), e).getMessage())
          .because(e);
    }
  }

  /** Takes a further port, and says whether it was free. */
  public boolean alsoListen(int port) {
    try {
      listen(port);
      return true;
    } catch (IOException taken) {
      return false;
    }
  }

  private ServerConnector listen(int port) throws IOException {
    var opened = new ServerConnector(jetty, 1, 1, new HttpConnectionFactory(http));
    opened.setHost(access.address().getHostAddress());
    opened.setPort(port);
    opened.setAcceptQueueSize(BACKLOG);
    opened.setIdleTimeout(patience.toMillis());
    opened.open();
    jetty.addConnector(opened);
    return opened;
  }

  /** Refuses options with which every request would fail. Errors call them by the given name. */
  public static void check(String name, Preset preset) {
    try {
      Sampling _ = Requests.usual(Fields.of(name, preset.options()));
    } catch (Refusal e) {
      throw Status.INVALID_ARGUMENT.error("%s", String.valueOf(e.getMessage())).because(e);
    }
  }

  /** Starts to answer. The pool stays the caller's to close. */
  public void start(Offers offers, ModelPool pool, Listener listener) {
    jetty.setHandler(
        new GracefulHandler(new Router(access, new Catalogue(offers, pool), listener::notice)));
    jetty.setErrorHandler(Router::answerJettysError);
    try {
      jetty.start();
    } catch (Exception e) {
      throw Status.DEVICE_ERROR.error("The server could not start: %s.", e).because(e);
    }
  }

  public String url() {
    return "http://"
        + (access.host().matches("[^\\[].*:.*") ? "[" + access.host() + "]" : access.host())
        + ":"
        + connector.getLocalPort();
  }

  /** Takes no more requests, and waits up to a minute for those under way. */
  @Override
  public void close() {
    try {
      jetty.stop();
    } catch (Exception e) {
      System.getLogger("dev.adder").log(System.Logger.Level.DEBUG, "Some requests were cut off", e);
    }
    for (Connector each : jetty.getConnectors()) ((ServerConnector) each).close();
  }
}
