package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.Json;
import dev.adder.io.TextFile;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Objects;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.io.EndPoint;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.util.BufferUtil;
import org.jspecify.annotations.Nullable;

/** One request and its response, for one thread. */
final class Exchange {
  static final int MAX_BODY_BYTES = 32 << 20;

  private static final long MOST_DISCARDED_BYTES = 8L * MAX_BODY_BYTES;
  private static final long LONGEST_UPLOAD_NANOS = Duration.ofMinutes(2).toNanos();
  private static final long PROBE_NANOS = Duration.ofMillis(50).toNanos();
  private static final long KEEP_ALIVE_NANOS = Duration.ofSeconds(5).toNanos();
  private static final long HEADERS_NANOS = Duration.ofMillis(500).toNanos();

  // The system would hold megabytes for a reader that has stalled, and so hide it for hours.
  private static final int STREAM_BUFFER_BYTES = 32 << 10;

  private final Request request;
  private final Response response;
  private final InputStream in;
  private final StringBuilder events = new StringBuilder();
  private long lastProbe = System.nanoTime();
  private long lastWrite = lastProbe;
  private @Nullable Runnable heartbeat;
  private boolean streaming;
  private boolean gone;
  private boolean swallowed;
  private boolean hasUnreadBody;
  private boolean bodyFailed;

  Exchange(Request request, Response response) {
    this.request = request;
    this.response = response;
    in = Content.Source.asInputStream(request);
    hasUnreadBody = request.getLength() > 0 || !header("Transfer-Encoding").isEmpty();
    // Only a read or a write that is stuck is the client's fault.
    request.addIdleTimeoutListener(_ -> false);
    setHeader("X-Content-Type-Options", "nosniff");
    setHeader("Cache-Control", "no-store");
  }

  String header(String name) {
    return Objects.requireNonNullElse(request.getHeaders().get(name), "");
  }

  void setHeader(String name, String value) {
    response.getHeaders().put(name, value);
  }

  int status() {
    return gone ? 499 : response.getStatus();
  }

  boolean isStreaming() {
    return streaming;
  }

  Fields body() {
    var bytes = new ByteArrayOutputStream();
    copyBody(bytes, MAX_BODY_BYTES);
    try {
      return Fields.of(
          "",
          Json.parse(
              TextFile.decode(MemorySegment.ofArray(bytes.toByteArray()), "The body"),
              "The body",
              Status.INVALID_ARGUMENT));
    } catch (AdderException e) {
      throw new Refusal(400, String.valueOf(e.getMessage()).replace(" or download it again", ""));
    }
  }

  void copyBody(OutputStream to, int most) {
    if (!header("Content-Encoding").matches("(?i)|identity"))
      throw new Refusal(415, "The body is compressed. Send it as it is.");
    long count = Math.max(request.getLength(), request.getLength() > most ? 0 : read(to, most));
    if (count > most)
      throw new Refusal(
          413, "The body is larger than " + (most >> 20) + " MiB, the limit. Send less.");
    if (hasUnreadBody)
      throw new Refusal(400, "The body did not arrive whole and in time. Send it again.");
  }

  /**
   * Reads the body until it ends, fails or has passed a size, and returns how many bytes that was.
   */
  private long read(OutputStream to, long most) {
    long began = System.nanoTime();
    long count = 0;
    try {

      byte[] buffer = new byte[8192];
      while (hasUnreadBody && !bodyFailed && count <= most) {
        int more = in.read(buffer);
        hasUnreadBody = more >= 0;
        to.write(buffer, 0, Math.max(0, more));
        count += Math.max(0, more);
        bodyFailed = System.nanoTime() - began > LONGEST_UPLOAD_NANOS;
      }
    } catch (IOException | RuntimeException e) {
      bodyFailed = true;
    }
    return count;
  }

  void send(int status, String type, byte[] body) {
    // Many clients listen only once they have sent all. One that waits for leave to send need not.
    if (hasUnreadBody && header("Expect").isEmpty() && request.getLength() <= MOST_DISCARDED_BYTES)
      read(OutputStream.nullOutputStream(), MOST_DISCARDED_BYTES);
    if (hasUnreadBody || swallowed) setHeader("Connection", "close");
    response.setStatus(status);
    if (body.length > 0) setHeader("Content-Type", type);
    write(true, body);
  }

  void send(int status, Object json) {
    send(status, "application/json", Json.write(json).getBytes(UTF_8));
  }

  /**
   * Adds a server-sent event, with a name unless that is empty. It goes out at the next {@link
   * #flush}.
   */
  void event(String name, Object data) {
    startStream("text/event-stream; charset=utf-8");
    events
        .append(name.isEmpty() ? "" : "event: " + name + "\n")
        .append("data: ")
        .append(data instanceof String text ? text : Json.write(data))
        .append("\n\n");
  }

  /** Adds a line of JSON, as Ollama streams them. */
  void line(Object data) {
    startStream("application/x-ndjson");
    events.append(Json.write(data)).append('\n');
  }

  /** Adds a line that readers of events skip. */
  void comment() {
    startStream("text/event-stream; charset=utf-8");
    events.append(":\n\n");
  }

  /**
   * Names what to send while a stream has nothing to say, as when a long prompt is read, so that no
   * client or proxy gives up.
   */
  void onSilence(Runnable send) {
    heartbeat = send;
    lastWrite = System.nanoTime();
  }

  private void startStream(String type) {
    if (streaming) return;
    setHeader("Content-Type", type);
    setHeader("X-Accel-Buffering", "no");
    limitSendBuffer();
    streaming = true;
  }

  void flush() {
    if (!events.isEmpty()) write(false, events.toString().getBytes(UTF_8));
    events.setLength(0);
  }

  /** Says whether the client has left. Jetty would find that out only at a write. */
  boolean isGone() {
    long now = System.nanoTime();
    if (gone || now - lastProbe < PROBE_NANOS) return gone;
    lastProbe = now;
    if (now - lastWrite > (streaming ? KEEP_ALIVE_NANOS : HEADERS_NANOS)) {
      if (heartbeat != null) heartbeat.run();
      else if (streaming) comment();
      flush();
    }
    try {
      int read = endPoint().fill(BufferUtil.allocate(256));
      gone |= read < 0;
      swallowed |= read > 0;
    } catch (IOException e) {
      gone = true;
    }
    return gone;
  }

  /** Ends the response, and the connection too if a further request was read from it by mistake. */
  void finish() {
    if (streaming) write(true, events.toString().getBytes(UTF_8));
    if (gone || swallowed) endPoint().close();
  }

  private void limitSendBuffer() {
    try {
      if (endPoint().getTransport() instanceof SocketChannel socket)
        socket.setOption(StandardSocketOptions.SO_SNDBUF, STREAM_BUFFER_BYTES);
    } catch (IOException e) {
      gone = true;
    }
  }

  private EndPoint endPoint() {
    return request.getConnectionMetaData().getConnection().getEndPoint();
  }

  private void write(boolean last, byte[] bytes) {
    try {
      if (!gone) Content.Sink.write(response, last, ByteBuffer.wrap(bytes));
    } catch (IOException e) {
      gone = true;
    }
    lastWrite = System.nanoTime();
  }
}
