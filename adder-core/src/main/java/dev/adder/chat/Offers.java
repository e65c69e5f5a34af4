package dev.adder.chat;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.engine.Engine;
import dev.adder.format.Checkpoint;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * The names that a server answers to: some that its owner has declared, and perhaps those of all
 * downloaded models.
 */
public final class Offers {
  /**
   * A name as the owner declares it.
   *
   * @param variant describes whatever sets the settings apart from the usual ones, or is ""
   * @param adapter a LoRA adapter's source, or ""
   * @param preset what goes over the model's own
   */
  public record Declared(
      String id,
      String model,
      String variant,
      UnaryOperator<Settings> change,
      String adapter,
      Preset preset,
      Duration keepAlive) {
    public static Declared plain(String id, String model, Duration keepAlive) {
      return new Declared(id, model, "", UnaryOperator.identity(), "", Preset.NONE, keepAlive);
    }
  }

  /** A model's card or its refusal, for as long as its file is as it was. */
  private record Read(long modified, Supplier<ModelCard> card) {}

  private final Downloads downloads;
  private final Function<ModelCard, Settings> usual;
  private final Settings reading;
  private final @Nullable Duration downloadsKeepAlive;
  private final Map<String, Supplier<Offer>> declared = new LinkedHashMap<>();
  private final Map<String, Offer.Source> sources = new HashMap<>();
  private final Map<Path, Read> cards = new ConcurrentHashMap<>();

  /**
   * Finds the declared models, downloading any that need it. One that is of no use fails when it is
   * asked for.
   *
   * @param usual gives the settings for a model of some kind
   * @param downloadsKeepAlive null if only the declared ones are offered
   */
  public Offers(
      List<Declared> names,
      Downloads downloads,
      Settings reading,
      Function<ModelCard, Settings> usual,
      @Nullable Duration downloadsKeepAlive) {
    this.downloads = downloads;
    this.reading = reading;
    this.usual = usual;
    this.downloadsKeepAlive = downloadsKeepAlive;

    for (Declared each : names) {
      Supplier<Offer> offer = attempt(() -> declare(each));
      // A source has all its adapters only once every name has been seen.
      if (declared.put(each.id, () -> withAllAdapters(offer.get())) != null)
        throw Status.INVALID_ARGUMENT.error(
            "Two models have the name '%s'. Give each its own.", each.id);
    }
  }

  private Offer declare(Declared name) {
    Downloads.Found found = downloads.locate(name.model, reading.listener());
    Offer.Source own = source(found, name.variant, name.change);
    Offer.Source shared = sources.getOrDefault(own.key(), own);
    if (!name.adapter.isEmpty()) {
      if (found.adapter().isPresent())
        throw Status.UNSUPPORTED.error(
            "%s has an adapter already. Name its base model for %s.", name.model, name.id);
      // An adapter that does not fit must not take its model's other names with it.
      new Engine(Checkpoint.open(own.path()), own.settings().withAdapter(name.adapter)).close();
      shared =
          new Offer.Source(
              own.key(),
              own.path(),
              shared.settings().withAdapter(name.id, name.adapter),
              own.card());
    }
    sources.put(own.key(), shared);
    var options = new LinkedHashMap<Object, Object>(found.preset().options());
    options.putAll(name.preset.options());
    return new Offer(
        name.id,
        shared,
        name.adapter.isEmpty() ? "" : name.id,
        new Preset(
            name.preset.system().isEmpty() ? found.preset().system() : name.preset.system(),
            found.preset().messages(),
            options),
        name.keepAlive);
  }

  private Offer withAllAdapters(Offer offer) {
    return new Offer(
        offer.id(),
        sources.getOrDefault(offer.source().key(), offer.source()),
        offer.adapter(),
        offer.preset(),
        offer.keepAlive());
  }

  public Downloads downloads() {
    return downloads;
  }

  /** Returns the declared names, in order. */
  public List<String> declared() {
    return List.copyOf(declared.keySet());
  }

  /** Says whether there is only one model, so that any name may stand for it. */
  public boolean isSingle() {
    return downloadsKeepAlive == null && declared.size() == 1;
  }

  /** Returns those that Adder can run. */
  public List<Offer> list() {
    var usable = new ArrayList<Offer>();
    for (Supplier<Offer> offer : all().values()) {
      try {
        usable.add(offer.get());
      } catch (AdderException unusable) {
        // The cache is shared with other programs. Whoever asks for this model by name is told why.
      }
    }
    return usable;
  }

  /**
   * Finds a name in any letter case, with or without Ollama's "hf.co/" and ":latest"; or throws if
   * that model is of no use.
   */
  public Optional<Offer> find(String id) {
    if (declared.containsKey(id)) return Optional.of(declared.get(id).get());
    Map<String, Supplier<Offer>> all = all();
    return Optional.ofNullable(all.get(id))
        .or(
            () ->
                all.entrySet().stream()
                    .filter(each -> isSingle() || bare(each.getKey()).equals(bare(id)))
                    .map(Map.Entry::getValue)
                    .findFirst())
        .map(Supplier::get);
  }

  private static String bare(String id) {
    return id.toLowerCase(Locale.ROOT).replaceAll("^hf\\.co/|:latest$", "");
  }

  private Map<String, Supplier<Offer>> all() {
    Duration keepAlive = downloadsKeepAlive;
    if (keepAlive == null) return declared;
    var all = new LinkedHashMap<>(declared);
    downloads
        .list()
        .forEach(
            (id, files) ->
                all.putIfAbsent(
                    id,
                    () -> {
                      Downloads.Found found = files.get();
                      return withAllAdapters(
                          new Offer(
                              id,
                              source(found, "", UnaryOperator.identity()),
                              "",
                              found.preset(),
                              keepAlive));
                    }));
    return all;
  }

  private Offer.Source source(
      Downloads.Found found, String variant, UnaryOperator<Settings> change) {
    Path path = found.path().toAbsolutePath().normalize();
    long modified = path.toFile().lastModified();
    Read read = cards.get(path);
    if (read == null || read.modified != modified) {
      read = new Read(modified, attempt(() -> ModelCard.of(found.path(), reading)));
      cards.put(path, read);
    }
    ModelCard card = read.card.get();
    Settings settings = change.apply(usual.apply(card));
    return new Offer.Source(
        List.of(path, variant, found.adapter()).toString(),
        found.path(),
        found.adapter().map(file -> settings.withAdapter(file.toString())).orElse(settings),
        card);
  }

  private static <T> Supplier<T> attempt(Supplier<T> work) {
    try {
      T result = work.get();
      return () -> result;
    } catch (AdderException failure) {
      return () -> {
        throw failure;
      };
    }
  }
}
