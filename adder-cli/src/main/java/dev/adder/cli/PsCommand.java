package dev.adder.cli;

import dev.adder.Status;
import dev.adder.chat.KeepAlive;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.io.Sizes;
import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.List;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "ps", description = "List the models that a running server holds.")
final class PsCommand implements Runnable {
  private static final Duration PATIENCE = Duration.ofSeconds(10);

  @Option(
      names = "--host",
      paramLabel = "ADDRESS",
      description = "Where the server is. Default: 127.0.0.1.")
  String host = "127.0.0.1";

  @Option(names = "--port", paramLabel = "N", description = "Default: 8080.")
  int port = ServeCommand.USUAL_PORT;

  @Option(
      names = "--api-key",
      paramLabel = "KEY",
      description = "Default: the first line of ADDER_API_KEY.")
  String key =
      System.getenv().getOrDefault("ADDER_API_KEY", "").strip().lines().findFirst().orElse("");

  @Mixin JsonOption json = new JsonOption();

  @Override
  public void run() {
    Metadata answer = ask();
    List<Metadata> models = answer.objects("models");
    if (json.wanted) Console.printJson(Json.object("models", answer.list("models")));
    else if (models.isEmpty()) Console.note("No model is loaded.");
    else
      Console.printTable(
          Stream.concat(
                  Stream.of(List.of("model", "memory", "device", "context", "stays")),
                  models.stream().map(PsCommand::row))
              .toList());
  }

  private static List<String> row(Metadata model) {
    long seconds =
        Duration.between(Instant.now(), OffsetDateTime.parse(model.text("expires_at")).toInstant())
            .toSeconds();
    String stays =
        model.number("requests", 0) > 0
            ? "in use"
            : seconds > KeepAlive.FOR_EVER.toSeconds() / 2
                ? "for ever"
                : seconds < 120
                    ? Math.max(0, seconds) + " s"
                    : Console.format("%,d min", seconds / 60);
    return List.of(
        model.text("name"),
        Sizes.megabytes((long) model.number("size", 0)),
        model.text("device", ""),
        Console.format("%,d", (long) model.number("context_length", 0)),
        stays);
  }

  private Metadata ask() {
    String place = host + ":" + port;
    try (HttpClient client =
        HttpClient.newBuilder()
            .proxy(HttpClient.Builder.NO_PROXY)
            .version(HttpClient.Version.HTTP_1_1)
            .connectTimeout(PATIENCE)
            .build()) {
      HttpResponse<String> response =
          client.send(
              HttpRequest.newBuilder(new URI("http", null, host, port, "/api/ps", null, null))
                  .header("Authorization", "Bearer " + key.strip())
                  .timeout(PATIENCE)
                  .build(),
              HttpResponse.BodyHandlers.ofString());
      if (response.statusCode() == 401)
        throw Status.INVALID_ARGUMENT.error(
            "The server at %s wants %s key. Give it with --api-key.",
            place, key.isEmpty() ? "a" : "another");
      if (response.statusCode() != 200 || !response.body().startsWith("{\"models\""))
        throw Status.NOT_FOUND.error(
            "What answers at %s lists no models (HTTP %d). Check --host and --port.",
            place, response.statusCode());
      return Metadata.of(place, Json.parse(response.body(), place, Status.INVALID_ARGUMENT));
    } catch (IOException e) {
      throw Status.NOT_FOUND
          .error(
              "No server answers at %s. Start `adder serve`, or give its --host and --port.", place)
          .because(e);
    } catch (URISyntaxException | IllegalArgumentException e) {
      throw Status.INVALID_ARGUMENT
          .error(
              "%s is no address, or the key has letters that HTTP does not take. Check --host,"
                  + " --port and --api-key.",
              place)
          .because(e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw Status.CANCELLED.error("Interrupted.");
    }
  }
}
