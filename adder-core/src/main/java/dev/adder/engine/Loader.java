package dev.adder.engine;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.backend.Runner;
import dev.adder.format.Checkpoint;
import dev.adder.io.Digests;
import dev.adder.io.MappedFile;
import dev.adder.io.UserCache;
import dev.adder.model.Config;
import dev.adder.program.DraftHead;
import dev.adder.program.Program;
import dev.adder.quantise.Precision;
import dev.adder.tensor.Tensor;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** Owns a checkpoint, rounds it if the settings ask, and puts its program on a device. */
final class Loader implements AutoCloseable {
  private static final long QUICK_BYTES = 400 << 20;

  private final Checkpoint checkpoint;
  private final Settings settings;
  private final Precision precision;
  private final Adapters adapters;
  private final Sight sight;
  private final Drafts drafts;
  private final UnaryOperator<Program> part;
  private final FileWatch files = new FileWatch();
  // The checkpoint itself, or its rounded copy.
  private Checkpoint running;
  private volatile Program program;
  private List<Backends.Target> devices = List.of();

  Loader(Checkpoint checkpoint, Settings settings, UnaryOperator<Program> part) {
    this.checkpoint = checkpoint;
    this.settings = settings;
    this.part = part;
    drafts = new Drafts(checkpoint, settings);
    running = checkpoint;
    files.watch(checkpoint);
    try {
      precision = new Precision(settings);
      sight = new Sight(checkpoint, settings);
    } catch (RuntimeException e) {
      checkpoint.close();
      throw e;
    }
    try {
      adapters = new Adapters(settings);
    } catch (RuntimeException e) {
      sight.close();
      checkpoint.close();
      throw e;
    }
    try {
      program = programOf(checkpoint);
    } catch (RuntimeException e) {
      close();
      throw e;
    }
  }

  private Program programOf(Checkpoint source) {
    return adapters.applyTo(source, sight.applyTo(part.apply(precision.programOf(source))));
  }

  Adapter adapter(String name) {
    return adapters.named(name);
  }

  Sight sight() {
    return sight;
  }

  /** Returns what encodes pictures beside the program, once that is loaded. */
  PictureEncoder pictureEncoder(Settings held) {
    Backends.Target target = devices.getLast();
    long room =
        !sight.sees() || held.maxMemoryMb().isEmpty()
            ? Long.MAX_VALUE
            : (held.maxMemoryMb().getAsLong() << 20)
                - target.backend().footprint(program, held).fixedBytes();
    return new PictureEncoder(sight, target, settings, room);
  }

  Program program() {
    return program;
  }

  List<Path> paths() {
    return Stream.of(
            checkpoint.paths().stream(),
            adapters.paths().stream(),
            sight.files().stream().map(MappedFile::path))
        .flatMap(some -> some)
        .toList();
  }

  FileWatch files() {
    return files;
  }

  boolean isQuick() {
    return settings.device().matches("auto|cpu.*")
        && !precision.isLossy()
        && drafts.areQuick()
        && program.bytesRead(0) <= QUICK_BYTES;
  }

  Optional<Drafter> standaloneDrafter() {
    return drafts.standalone(program);
  }

  Drafter headDrafter(TappedRunner runner) {
    return new HeadDrafter(runner, drafts.sparesRepeatableAnswers(devices));
  }

  /** Loads on the best device that takes the model. What a refused one said is dropped. */
  Runner load(Settings held, Deque<String> notices) {
    var refusals = new ArrayList<String>();
    List<Backends.Target> named = Backends.choose(held);
    if (named.size() > 1) return loadOn(named, held, notices);
    return Backends.onFirstThatTakes(
        named.getFirst(),
        settings,
        target -> loadOn(List.of(target), held, notices),
        refusal -> {
          refusals.add(refusal);
          notices.clear();
          notices.addAll(refusals);
        });
  }

  private Runner loadOn(List<Backends.Target> targets, Settings held, Deque<String> notices) {
    if (!running.mapping().equals(checkpoint.mapping()) && running.mapping().scope().isAlive())
      running.close();
    running =
        precision.apply(
            checkpoint,
            () -> Engine.textFiles(checkpoint, settings),
            () -> Backends.budget(targets, held),
            notices::add);
    files.check();
    files.watch(running.files().isEmpty() ? checkpoint : running);
    files.alsoWatch(sight.files());
    // A rounded copy has no tower.
    if (sight.sees() && sight.files().isEmpty() && !running.files().equals(checkpoint.files()))
      files.alsoWatch(checkpoint.files());
    devices = targets;
    program = programOf(running);
    adapters.checkUnchanged();
    Runner runner = place(targets, held);
    try {
      adapters.checkUnchanged();
    } catch (RuntimeException e) {
      runner.close();
      throw e;
    }
    return runner;
  }

  private Runner place(List<Backends.Target> targets, Settings held) {
    BiFunction<Program, Settings, Runner> placement =
        (steps, left) ->
            Placement.load(steps, targets, () -> Backends.spares(targets.getFirst(), left), left);
    try {
      Optional<DraftHead> head = drafts.head(program, targets, held);
      if (head.isPresent()) {
        files.alsoWatch(drafts.headFiles());
        return TappedRunner.load(program, head.get(), targets, placement, held);
      }
    } catch (AdderException e) {
      if (!drafts.isDefault()) throw e;
      System.getLogger("dev.adder").log(System.Logger.Level.DEBUG, "Cannot load the head", e);
    }
    return placement.apply(program, held);
  }

  /** Returns where prompts are kept on disk, if they are. */
  Optional<Stores> stores(Loaded device) {
    if (settings.prefixDiskMb() <= 0
        || device.runner().pageBytes() == 0
        || !program.givesLogits()
        || running.files().isEmpty()) return Optional.empty();
    return Optional.of(
        Stores.of(
            UserCache.prefixes(System.getenv()),
            settings.prefixDiskMb() << 20,
            pageOwner(device.runner()),
            device));
  }

  Snapshots snapshots(Loaded device) {
    return new Snapshots(
        device,
        adapter("").digest().isEmpty()
            ? pageOwner(device.runner())
            : Digests.nameFor(pageOwner(device.runner()) + adapter("").digest()));
  }

  // All that decides a page's bytes, besides its tokens.
  private String pageOwner(Runner runner) {
    return Digests.nameFor(
        List.of(
                Fingerprint.of(running),
                program.matrices().stream().map(Tensor::format).toList(),
                program.cacheType(),
                runner.pageLayout())
            + (new Config(running).isStretchedFor(settings.context().orElse(0))
                ? " stretched"
                : ""));
  }

  @Override
  public void close() {
    drafts.close();
    adapters.close();
    sight.close();
    for (Checkpoint open : List.of(running, checkpoint)) {
      if (open.mapping().scope().isAlive()) open.close();
    }
  }
}
