package dev.adder.cli;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.chat.TextModel;
import dev.adder.engine.ModelFinder;
import dev.adder.format.Checkpoint;
import dev.adder.io.UserCache;
import dev.adder.model.Architecture;
import dev.adder.program.Program;
import dev.adder.server.Access;
import dev.adder.server.Server;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.jline.utils.Signals;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "serve",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Serve models over OpenAI's and Anthropic's protocols, with a chat page.")
final class ServeCommand implements Runnable {
  private static final Duration PATIENCE = Duration.ofSeconds(30);

  @Parameters(
      arity = "1..*",
      paramLabel = "MODEL",
      description = ModelOptions.MODEL + " Its id is the name as typed.")
  List<String> names = new ArrayList<>();

  @Option(
      names = "--host",
      paramLabel = "ADDRESS",
      description =
          "Where to listen. Default: 127.0.0.1; any but this machine's own needs --api-key.")
  String host = "127.0.0.1";

  @Option(
      names = "--port",
      paramLabel = "N",
      description = "Default: 8080; 0 takes any that is free.")
  int port = 8080;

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

  @Mixin DraftOption draft = new DraftOption();
  @Mixin ModelOptions options = new ModelOptions();

  @Override
  public void run() {
    Settings given = draft.applyTo(options.settings()).withPrefixDiskMb(cacheDisk);
    Settings settings = parallel == null ? given : given.withParallel(parallel);
    var models = new LinkedHashMap<String, TextModel>();
    var stop = new CompletableFuture<String>();
    try (var server = new Server(access(), PATIENCE)) {
      for (String name : names)
        models.computeIfAbsent(
            name, _ -> TextModel.open(name, names.size() == 1 ? settings : suited(name, settings)));
      if (cacheDisk == 0) mentionStoredPrompts();
      models.forEach(
          (name, model) -> {
            model.warmUp();
            Console.note(
                Console.format(
                    "%s runs on %s, with a context of %,d tokens.",
                    name, model.engine().load(), model.engine().context()));
          });
      server.start(models, settings.listener());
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
              + "/v1 (OpenAI) or the address alone (Anthropic).");
      stop.join();
      Console.note("Finishing the answers under way. A second signal ends them at once.");
    } finally {
      models.values().forEach(TextModel::close);
    }
    if (stop.join().equals("INT")) throw Status.CANCELLED.error("Interrupted.");
  }

  // Among several models, --context is a ceiling, and what only a writer of text can use is for
  // those alone.
  private Settings suited(String name, Settings settings) {
    try (Checkpoint checkpoint = ModelFinder.openForText(name, settings)) {
      Program program = Architecture.programOf(checkpoint, matrix -> matrix);
      return (program.givesLogits() ? settings : options.deviceSettings())
          .withContext(Math.min(settings.context().orElse(0), program.maxPositions()));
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
    if (port < 0 || port > 65_535 || queue < 0 || queue > 100_000)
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
    var access = new Access(host, port, keys, normalised(origins), normalised(hosts), queue);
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
