package dev.adder.cli;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.chat.ModelCard;
import dev.adder.chat.ModelPool;
import dev.adder.chat.Offer;
import dev.adder.chat.Offers;
import dev.adder.chat.TextModel;
import dev.adder.io.UserCache;
import dev.adder.server.Access;
import dev.adder.server.Server;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jline.utils.Signals;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "serve",
    sortOptions = false,
    abbreviateSynopsis = true,
    description =
        "Serve models over OpenAI's, Anthropic's and Ollama's protocols, with a chat page.")
final class ServeCommand implements Runnable {
  private static final Duration PATIENCE = Duration.ofSeconds(30);

  static final int USUAL_PORT = 8080;
  private static final int OLLAMAS_PORT = 11_434;

  @Mixin OfferOptions offered = new OfferOptions();

  @Option(
      names = "--host",
      paramLabel = "ADDRESS",
      description =
          "Where to listen. Default: 127.0.0.1; any but this machine's own needs --api-key.")
  String host = "127.0.0.1";

  @Option(
      names = "--port",
      paramLabel = "N",
      description =
          "Default: 8080, and with no MODEL also Ollama's 11434; 0 takes any that is free.")
  @Nullable Integer port;

  @Option(
      names = "--allow-pull",
      description = "Let clients download models from the hub, by /api/pull.")
  boolean allowsPull;

  @Option(
      names = "--api-key",
      paramLabel = "KEY",
      description =
          "What clients must send. Repeat it to give each its own. Default: the lines of"
              + " ADDER_API_KEY.")
  List<String> apiKeys = new ArrayList<>();

  @Option(names = "--no-api-key", description = "Let anyone who can reach --host use the server.")
  boolean waived;

  @Option(
      names = "--allow-origin",
      paramLabel = "ORIGIN",
      split = ",",
      description = "Let pages from here call the server, as in https://example.com.")
  List<String> origins = new ArrayList<>();

  @Option(
      names = "--allow-host",
      paramLabel = "NAME",
      split = ",",
      description = "Answer to this host name too, as behind a proxy.")
  List<String> hosts = new ArrayList<>();

  @Option(
      names = "--parallel",
      paramLabel = "N",
      description = "The answers computed together. Default: 32, or 64 to 512 on a GPU.")
  @Nullable Integer parallel;

  @Option(
      names = "--queue",
      paramLabel = "N",
      description = "The further requests that may wait. Default: 256.")
  int queue = 256;

  @Option(
      names = "--cache-disk",
      paramLabel = "MB",
      description =
          "Disk for long prompts, so that they survive a restart. They can be read back from it."
              + " Default: 0.")
  long cacheDisk;

  @Mixin PictureOptions pictures = new PictureOptions();
  @Mixin DraftOption draft = new DraftOption();
  @Mixin ModelOptions options = new ModelOptions();

  @Override
  public void run() {
    if (pictures.mmproj != null && offered.areSeveral())
      throw Status.INVALID_ARGUMENT.error(
          "--mmproj is for one MODEL. With several, give each its \"mmproj\" in --config.");
    Settings given =
        draft.applyTo(pictures.applyTo(options.settings())).withPrefixDiskMb(cacheDisk);
    Settings settings = parallel == null ? given : given.withParallel(parallel);
    var stop = new CompletableFuture<String>();
    try (var pool = new ModelPool(offered.areSeveral(), settings.listener());
        var server = new Server(access(), PATIENCE)) {
      boolean standsIn = offered.names.isEmpty() && port == null;
      boolean hasOllamasPort = standsIn && server.alsoListen(OLLAMAS_PORT);
      Offers offers =
          offered.offers(
              settings, card -> offered.areSeveral() ? suited(card, settings) : settings);
      check(offers);
      if (cacheDisk == 0) mentionStoredPrompts();
      for (String name : offered.names) {
        Offer offer = offers.find(name).orElseThrow();
        pool.acquire(offer, offer.keepAlive(), () -> false).close();
      }
      server.start(offers, pool, settings.listener());
      if (standsIn)
        Console.note(
            hasOllamasPort
                ? "Ollama's clients find this server on their usual port, " + OLLAMAS_PORT + "."
                : "Port "
                    + OLLAMAS_PORT
                    + " is taken. Stop Ollama first, or give its clients this server's address.");
      for (String signal : List.of("TERM", "INT"))
        Signals.register(
            signal,
            () -> {
              if (!stop.complete(signal)) System.exit(130);
            });
      Console.note(
          "Listening on "
              + server.url()
              + ". Open it to chat, or give clients "
              + server.url()
              + "/v1 (OpenAI) or the address alone (Anthropic, Ollama).");
      stop.join();
      Console.note("Finishing the answers under way. A second signal ends them at once.");
    }
    if (stop.join().equals("INT")) throw Status.CANCELLED.error("Interrupted.");
  }

  // Among several models, --context is a ceiling, and what only a writer of text can use is for
  // those alone.
  private Settings suited(ModelCard card, Settings settings) {
    return (card.use() == TextModel.Use.TEXT ? settings : options.deviceSettings())
        .withContext(Math.min(settings.context().orElse(0), card.context()));
  }

  // A slip on the command line ends the start. One model of a file's many does not.
  private void check(Offers offers) {
    for (String id : offers.declared()) {
      try {
        Optional<Offer> _ = offers.find(id);
      } catch (AdderException e) {
        if (offered.names.contains(id)
            || Stream.concat(offered.aliases.stream(), offered.adapters.stream())
                .anyMatch(pair -> pair.startsWith(id + "="))) throw e;
        Console.note(id + " cannot be served. " + e.getMessage());
      }
    }
  }

  private static void mentionStoredPrompts() {
    Path folder = UserCache.prefixes(System.getenv());
    String[] pages = folder.toFile().list();
    if (pages != null && pages.length > 0)
      Console.note(
          folder
              + " holds pages of earlier prompts, which can be read back from them. Delete it,"
              + " unless another server uses it with --cache-disk.");
  }

  private Access access() {
    int wanted = Objects.requireNonNullElse(port, USUAL_PORT);
    if (allowsPull && !offered.names.isEmpty())
      throw Status.INVALID_ARGUMENT.error(
          "What --allow-pull downloads would not be served beside a MODEL. Leave out one or the"
              + " other.");
    if (wanted < 0 || wanted > 65_535 || queue < 0 || queue > 100_000)
      throw Status.INVALID_ARGUMENT.error(
          "--port must be from 0 to 65535, and --queue from 0 to 100,000.");
    if (apiKeys.stream().anyMatch(String::isBlank))
      throw Status.INVALID_ARGUMENT.error("--api-key is empty. Give a key, or leave it out.");
    Set<String> keys =
        (apiKeys.isEmpty()
                ? System.getenv().getOrDefault("ADDER_API_KEY", "").lines()
                : apiKeys.stream())
            .map(String::strip)
            .filter(key -> !key.isEmpty())
            .collect(Collectors.toSet());
    var access =
        new Access(host, wanted, keys, normalised(origins), normalised(hosts), queue, allowsPull);
    if (access.origins().stream()
        .anyMatch(origin -> !origin.matches("\\*|null|[a-z][a-z0-9+.-]*://[^/\\s]+")))
      throw Status.INVALID_ARGUMENT.error(
          "--allow-origin takes a scheme and a host, as in https://example.com, or *.");
    if (keys.isEmpty() && !waived && !access.address().isLoopbackAddress())
      throw Status.INVALID_ARGUMENT.error(
          "On %s, other machines can reach the server. Add --api-key KEY, or --no-api-key to let"
              + " anyone use it.",
          host);
    return access;
  }

  private static Set<String> normalised(List<String> names) {
    return names.stream()
        .map(name -> name.strip().toLowerCase(Locale.ROOT).replaceFirst("/$", ""))
        .collect(Collectors.toSet());
  }
}
