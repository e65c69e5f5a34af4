package dev.adder.cli;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.chat.Downloads;
import dev.adder.chat.KeepAlive;
import dev.adder.chat.ModelCard;
import dev.adder.chat.Offers;
import dev.adder.chat.Preset;
import dev.adder.chat.TextModel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The options of `serve` that say which models there are. */
final class OfferOptions {
  @Parameters(
      arity = "0..*",
      paramLabel = "MODEL",
      description =
          ModelOptions.MODEL
              + " Or one of Ollama's. Its id is the name as typed. Default: every downloaded one.")
  List<String> names = new ArrayList<>();

  @Option(
      names = "--alias",
      paramLabel = "NAME=MODEL",
      description = "Offer a model under this name too.")
  List<String> aliases = new ArrayList<>();

  @Option(
      names = "--adapter",
      paramLabel = "NAME=LORA",
      description = "Offer the model under a LoRA adapter, by this name.")
  List<String> adapters = new ArrayList<>();

  @Option(
      names = "--config",
      paramLabel = "FILE",
      description = "JSON that names models, each with its own settings.")
  @Nullable Path config;

  @Option(
      names = "--keep-alive",
      paramLabel = "TIME",
      description =
          "How long an idle model stays loaded, as in 30s or 1h; -1 is for ever. Default: 5m, and"
              + " for ever for a MODEL.")
  @Nullable String keepAlive;

  Offers offers(Settings settings, Function<ModelCard, Settings> usual) {
    Duration idle = keepAlive == null ? KeepAlive.USUAL : KeepAlive.parse(keepAlive);
    Function<String, Duration> stay =
        model -> keepAlive == null && names.contains(model) ? KeepAlive.FOR_EVER : idle;
    var downloads = new Downloads(System.getenv());
    var declared = new ArrayList<Offers.Declared>();
    names.stream()
        .distinct()
        .forEach(name -> declared.add(Offers.Declared.plain(name, name, stay.apply(name))));
    if (config != null) declared.addAll(ServerConfig.read(config, idle));
    String model = null;
    for (String adapter : adapters) {
      String[] pair = pair("--adapter", adapter, "LORA");
      if (model == null) model = baseOf(pair[1], settings, usual);
      declared.add(
          new Offers.Declared(
              pair[0],
              model,
              "",
              UnaryOperator.identity(),
              pair[1],
              Preset.NONE,
              stay.apply(model)));
    }
    for (String alias : aliases) {
      String[] pair = pair("--alias", alias, "MODEL");
      Offers.Declared same =
          declared.stream()
              .filter(each -> each.id().equals(pair[1]))
              .findFirst()
              .orElse(Offers.Declared.plain(pair[0], pair[1], idle));
      declared.add(
          new Offers.Declared(
              pair[0],
              same.model(),
              same.variant(),
              same.change(),
              same.adapter(),
              same.preset(),
              same.keepAlive()));
    }
    return new Offers(declared, downloads, settings, usual, names.isEmpty() ? idle : null);
  }

  /** Says whether there may be more than one model to load. */
  boolean areSeveral() {
    return names.stream().distinct().count() != 1
        || config != null
        || aliases.stream().anyMatch(alias -> !alias.endsWith("=" + names.getFirst()));
  }

  private String baseOf(String adapter, Settings settings, Function<ModelCard, Settings> usual) {
    var named =
        new Offers(
            names.stream()
                .distinct()
                .map(name -> Offers.Declared.plain(name, name, Duration.ZERO))
                .toList(),
            new Downloads(System.getenv()),
            settings,
            usual,
            null);
    List<String> writers =
        named.declared().stream()
            .filter(
                name -> named.find(name).orElseThrow().source().card().use() == TextModel.Use.TEXT)
            .toList();
    if (writers.size() == 1) return writers.getFirst();
    throw Status.INVALID_ARGUMENT.error(
        "It is not clear which model %s adapts. Name one MODEL that writes text, or pair the two in"
            + " --config.",
        adapter);
  }

  private static String[] pair(String option, String given, String what) {
    String[] pair = given.split("=", 2);
    if (pair.length < 2 || pair[0].isBlank() || pair[1].isBlank())
      throw Status.INVALID_ARGUMENT.error("%s takes NAME=%s, and not '%s'.", option, what, given);
    return pair;
  }
}
