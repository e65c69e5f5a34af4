package dev.adder.server;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.testing.GgufBuilder;
import dev.adder.testing.Retrieval;
import dev.adder.testing.Sounds;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.BiPredicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.sound.sampled.AudioFileFormat;
import javax.sound.sampled.AudioFormat;
import javax.sound.sampled.AudioInputStream;
import javax.sound.sampled.AudioSystem;

/**
 * What Jazzer calls, to send bodies to a server of its own. An input is a route, a space, and a
 * body.
 */
public final class RequestFuzzer {
  private static final Map<String, Route> ROUTES = Route.all(false);
  private static Served served;

  private RequestFuzzer() {}

  public static void fuzzerInitialize(String[] arguments) throws Exception {
    Path folder = Path.of(arguments[1]);
    served = serve(folder);
    // A connection to anything else stays a finding. Only the fuzzer brings this class.
    int port = served.at("/").getPort();
    BiPredicate<String, Integer> isOwn =
        (host, to) -> to == port && host.matches("localhost|127\\.0\\.0\\.1");
    Class.forName("com.code_intelligence.jazzer.api.BugDetectors")
        .getMethod("allowNetworkConnections", BiPredicate.class)
        .invoke(null, isOwn);
    List<byte[]> seeds = seeds();
    for (int i = 0; i < seeds.size(); i++) Files.write(folder.resolve("corpus/" + i), seeds.get(i));
  }

  public static void fuzzerTestOneInput(byte[] input) throws Exception {
    send(served, input);
  }

  static Served serve(Path folder) throws IOException {
    return new Served(
        Served.OPEN,
        Duration.ofSeconds(30),
        Served.SMALL.withPrefixDiskMb(0),
        GgufBuilder.chatModel().put("llama.context_length", 2048).write(folder.resolve("toy.gguf")),
        Retrieval.FOLDER.resolve("judge"),
        Retrieval.FOLDER.resolve("nomic"),
        Sounds.FOLDER.resolve("whisper"));
  }

  static List<byte[]> seeds() throws IOException {
    try (InputStream in = RequestFuzzer.class.getResourceAsStream("requests.txt")) {
      var lines = new ArrayList<>(new String(in.readAllBytes(), ISO_8859_1).lines().toList());
      lines.add(form());
      return lines.stream().map(line -> line.getBytes(ISO_8859_1)).toList();
    }
  }

  private static String form() throws IOException {
    var wave = new ByteArrayOutputStream();
    AudioSystem.write(
        new AudioInputStream(
            new ByteArrayInputStream(new byte[3200]),
            new AudioFormat(16_000, 16, 1, true, false),
            1600),
        AudioFileFormat.Type.WAVE,
        wave);
    return Stream.of(
            List.of("model\"", "whisper"),
            List.of("response_format\"", "verbose_json"),
            List.of("timestamp_granularities[]\"", "word"),
            List.of("language\"", "en"),
            List.of("file\"; filename=\"a.wav\"", wave.toString(ISO_8859_1)))
        .map(
            part ->
                "--b\r\nContent-Disposition: form-data; name=\"%s\r\n\r\n%s\r\n"
                    .formatted(part.getFirst(), part.getLast()))
        .collect(Collectors.joining("", "/v1/audio/transcriptions ", "--b--\r\n"));
  }

  /** Returns the status and the answer. Nothing that a client sends may be the server's fault. */
  static String send(Served to, byte[] input) throws Exception {
    String[] parts = new String(input, ISO_8859_1).split(" ", 2);
    Route route = ROUTES.get(parts[0]);
    if (route == null || parts.length == 1) return "";
    HttpResponse<String> response =
        to.client.send(
            HttpRequest.newBuilder(to.at(parts[0]))
                .header(
                    "Content-Type",
                    route.takesForm() ? "multipart/form-data; boundary=b" : "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(parts[1], ISO_8859_1))
                .build(),
            HttpResponse.BodyHandlers.ofString());
    List<String> notices = List.copyOf(to.notices);
    to.notices.clear();
    assertThat(notices).noneMatch(notice -> notice.startsWith("A request failed"));
    return response.statusCode() + " " + response.body();
  }
}
