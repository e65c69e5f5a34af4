package dev.adder.engine;

import static java.util.Objects.requireNonNull;

import dev.adder.AdderException;
import dev.adder.Listener;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.backend.Choice;
import dev.adder.backend.Pooler;
import dev.adder.backend.Runner;
import dev.adder.backend.Sampler;
import dev.adder.format.Checkpoint;
import dev.adder.hub.Hub;
import dev.adder.io.Parallel;
import dev.adder.job.JobOutput;
import dev.adder.job.Occupancy;
import dev.adder.job.Sharing;
import dev.adder.program.Output;
import dev.adder.program.Program;
import dev.adder.program.Readout;
import dev.adder.text.TextFiles;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A checkpoint on a device: tokens in, tokens or logits out. Threads may share it, and close it at
 * any time.
 */
public final class Engine implements AutoCloseable {

  private final Loader loader;
  private final Settings settings;
  private final ReentrantLock lock = new ReentrantLock(true);
  private final Worker worker = new Worker(this::step);
  private final Sampler sampler = new Sampler();
  private final float[] logits;

  private final Deque<String> notices = new ConcurrentLinkedDeque<>();
  private @Nullable Drafter drafter;
  private @Nullable Generator generator;
  private volatile @Nullable PictureEncoder pictures;
  private volatile @Nullable Loaded loaded;
  private volatile Occupancy load = new Occupancy(0, 0, 0, 0, 0, 0);
  private volatile long turn;
  private volatile boolean closed;

  /**
   * Takes over a checkpoint and checks it. Weights are read at first use, so that bad input fails
   * fast.
   */
  public Engine(Checkpoint checkpoint, Settings settings) {
    this(checkpoint, settings, UnaryOperator.identity(), null);
  }

  /**
   * Runs a part of the checkpoint's program, with a drafter in place of the one that the settings
   * name.
   */
  Engine(
      Checkpoint checkpoint,
      Settings settings,
      UnaryOperator<Program> part,
      @Nullable Drafter drafter) {
    this.drafter = drafter;
    this.settings = settings;
    loader = new Loader(checkpoint, settings, part);
    logits = new float[program().vocabulary()];
  }

  /** Finds the tokenizer that the settings name, or else the checkpoint's own. */
  public static TextFiles textFiles(Checkpoint checkpoint, Settings settings) {
    return settings
        .tokenizer()
        .map(
            source ->
                TextFiles.at(new Hub(System.getenv(), settings.listener()).locate(source, true)))
        .orElseGet(() -> TextFiles.of(checkpoint));
  }

  public Program program() {
    return loader.program();
  }

  public Sight sight() {
    return loader.sight();
  }

  /** Returns how many views of pictures the tower has been run on. */
  public long encodedViews() {
    PictureEncoder encoder = pictures;
    return encoder == null ? 0 : encoder.encodedViews();
  }

  /** Returns every file that the model is or may be read from. */
  public List<Path> paths() {
    return loader.paths();
  }

  /** Reads the weights, unless that is done, and names the back end. */
  public String load() {
    Loaded device = loadedOnce();
    return (notices.isEmpty() ? device : locked(this::announced)).runner().description();
  }

  /** Does now what the first jobs would otherwise wait for. */
  public void warmUp() {
    locked(
        () -> {
          announced().runner().warmUp();
          return true;
        });
  }

  /**
   * Reads a small model's weights while the caller does other work. Notices and any failure wait
   * for the first use. A large model is left alone, since a bad prompt would have to wait for it.
   */
  public void loadIfQuick() {
    if (!loader.isQuick()) return;
    CompletableFuture<Loaded> _ = Parallel.meanwhile(() -> locked(this::loaded));
  }

  /** Returns the longest sequence. Until the weights are read, memory may yet shorten it. */
  public int context() {
    Loaded device = loaded;
    return device == null
        ? Math.min(program().maxPositions(), settings.context().orElse(Integer.MAX_VALUE))
        : device.capacity().context();
  }

  /** Returns how many jobs run at once. */
  public int parallel() {
    return settings.parallel().orElseGet(() -> locked(this::loaded).capacity().sequences());
  }

  /** Returns about how much of its devices' memory the weights, keys and values take now. */
  public long heldBytes() {
    Loaded device = loaded;
    PictureEncoder encoder = pictures;
    return device == null || encoder == null
        ? 0
        : Math.min(
            settings.maxMemoryMb().orElse(1L << 40) << 20,
            program().weightBytes()
                + encoder.bytes()
                + (device.runner() instanceof TappedRunner tapped ? tapped.head().weightBytes() : 0)
                + device.runner().cacheBytes());
  }

  public Occupancy currentLoad() {
    return load;
  }

  /** Returns why the model can no longer be used, if its files have changed. */
  public Optional<AdderException> damage() {
    return loader.files().failure();
  }

  /** Throws unless a prompt of this length fits. */
  public void checkFits(int tokens) {
    if (tokens > context()) throw tooLong(String.format(Locale.ROOT, "%,d", tokens));
  }

  public AdderException tooLong(String tokens) {
    String remedy = context() < program().maxPositions() ? ", or raise --context" : "";
    return Status.CONTEXT_FULL.error(
        "The prompt has %s tokens, but the context holds %,d. Shorten it%s.",
        tokens, context(), remedy);
  }

  /** Throws unless the tokens fit the context and the vocabulary. */
  public void check(int[] tokens, int from, int count) {
    checkFits(count);
    int size = program().tokens();
    for (int i = from; i < count; i++) {
      if (tokens[i] < 0 || tokens[i] >= size) throw outsideVocabulary(tokens[i], size);
    }
  }

  /**
   * Starts generating, in one batch with any other jobs.
   *
   * @param kept a sequence to go on from and leave in memory, which no other job is using
   */
  public Job start(Task task, @Nullable Sequence kept) {
    return start(task, kept, adapter(""));
  }

  /** Does the same under one of the adapters. A kept sequence must stay with one. */
  public Job start(Task task, @Nullable Sequence kept, Adapter adapter) {
    if (!program().givesLogits()) throw givesNoText();
    if (!task.spans().isEmpty()) checkTakesPictures();
    return startAll(List.of(new Job(task, kept, worker::submit, adapter))).getFirst();
  }

  // Only the call that has to load waits for the lock.
  private Loaded loadedOnce() {
    Loaded device = loaded;
    return device == null ? locked(this::announced) : device;
  }

  private void checkTakesPictures() {
    Runner runner = loadedOnce().runner();
    if (!runner.takesPictures())
      throw Status.UNSUPPORTED.error(
          "With pictures, %s needs 16-bit or quantised weights. Use those, or --device cpu.",
          runner.description());
  }

  /**
   * Returns the adapter that the settings give a name, or for the empty name the one that answers
   * get otherwise.
   */
  public Adapter adapter(String name) {
    return loader.adapter(name);
  }

  /**
   * Brings a sequence to the first {@code count} tokens, computing only what it lacks, and passes
   * on the logits of each position from {@code firstOutput}, in an array that is then reused.
   */
  public void evaluate(
      Sequence sequence,
      int[] tokens,
      int count,
      int firstOutput,
      BooleanSupplier cancelled,
      Consumer<float[]> sink) {
    evaluate(sequence, adapter(""), tokens, count, firstOutput, cancelled, sink);
  }

  /**
   * Gives each token after the first its log probability and the likeliest in its place. Jobs take
   * their turns in between.
   */
  public List<JobOutput.Token> score(
      int[] tokens, Adapter adapter, int alternatives, BooleanSupplier cancelled) {
    check(tokens, 0, tokens.length);
    var scores = new ArrayList<JobOutput.Token>();
    var sequence = new Sequence();
    try {
      while (scores.size() + 1 < tokens.length)
        evaluate(
            sequence,
            adapter,
            tokens,
            Math.min(tokens.length - 1, scores.size() + Batch.PAGE),
            scores.size(),
            cancelled,
            row ->
                scores.add(Picker.scored(tokens[scores.size() + 1], row, alternatives, sampler)));
    } finally {
      release(sequence);
    }
    return scores;
  }

  private void evaluate(
      Sequence sequence,
      Adapter adapter,
      int[] tokens,
      int count,
      int firstOutput,
      BooleanSupplier cancelled,
      Consumer<float[]> sink) {
    locked(
        () -> {
          Loaded device = ready(sequence, tokens, count, firstOutput);
          device.extend(
              sequence,
              adapter,
              tokens,
              count,
              firstOutput,
              null,
              () -> closed || cancelled.getAsBoolean(),
              output -> {
                device.runner().logits(output, logits);
                sink.accept(logits);
              });
          return true;
        });
  }

  /** Returns the token that follows the first {@code count}, outside any batch. */
  int next(Sequence sequence, int[] tokens, int count, Choice choice, BooleanSupplier cancelled) {
    return locked(
        () -> {
          Loaded device = ready(sequence, tokens, count, count - 1);
          device.extend(
              sequence,
              adapter(""),
              tokens,
              count,
              count - 1,
              choice,
              () -> closed || cancelled.getAsBoolean(),
              _ -> {});
          if (device.runner().token(0) >= 0) return device.runner().token(0);
          device.runner().logits(0, logits);
          return sampler.pick(logits, choice, count);
        });
  }

  /**
   * Starts a job for each window, which gives the vector that its rows are pooled into.
   *
   * @param previous the same caller's latest job, after which these take their turns
   */
  public List<Job> encode(List<Window> windows, Sharing sharing, @Nullable Job previous) {
    var output = (Output.Pooled) program().outputs().getFirst();
    var jobs = new ArrayList<Job>();
    long next = Math.max(turn, previous == null ? 0 : previous.nextTurn());
    // A shared page holds no rows to pool.
    boolean mayShare = output.readout().takesLastRow() || !program().isCausal();
    for (Window window : windows) {
      Sharing own = mayShare ? sharing : new Sharing(UUID.randomUUID().toString(), false);
      jobs.add(
          new Job(
              Task.encoding(window.tokens(), own),
              worker::submit,
              new Pooler(output, window.promptLength(), window.tokens().length),
              next));
      next = jobs.getLast().nextTurn();
    }
    return startAll(jobs);
  }

  /** Returns the most rows in a step. */
  public int batchRows() {
    return loadedOnce().capacity().rows();
  }

  /** Starts a task on each of some kept sequences, all in the same step. */
  List<Job> start(List<Task> tasks, List<Sequence> kept) {
    if (!program().givesLogits()) throw givesNoText();
    return startAll(
        IntStream.range(0, tasks.size())
            .mapToObj(i -> new Job(tasks.get(i), kept.get(i), worker::submit, adapter("")))
            .toList());
  }

  private List<Job> startAll(List<Job> jobs) {
    loader.files().check();
    load();
    jobs.forEach(job -> check(job.task.prompt(), 0, job.task.prompt().length));
    worker.submitAll(jobs);
    return jobs;
  }

  /** Makes any draft this long, whether or not that pays; zero leaves it to the timings. */
  public void alwaysGuess(int tokens) {
    locked(
        () -> {
          loaded();
          requireNonNull(generator).alwaysGuess(tokens);
          return true;
        });
  }

  /** Measures how many bytes a second the device can read; zero if it has no way to. */
  public double measureBandwidth() {
    return locked(() -> loaded().runner().measureBandwidth());
  }

  public double takeHitRate() {
    return locked(() -> loaded().runner().takeHitRate());
  }

  public Map<String, Long> takeProfile() {
    return locked(() -> loaded().runner().takeProfile());
  }

  /**
   * Writes what has been computed of a sequence that no job is using, unless the model has changed.
   */
  public void save(Sequence sequence, DataOutputStream out) {
    if (damage().isPresent()) return;
    locked(
        () -> {
          try {
            loader.snapshots(announced()).write(sequence, out);
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
          return true;
        });
  }

  /**
   * Reads what {@link #save} wrote into an empty sequence. Whatever is damaged or foreign is
   * computed again when needed.
   */
  public void restore(Sequence sequence, DataInputStream in) {
    locked(
        () -> {
          try {
            loader.snapshots(announced()).read(sequence, in);
          } catch (IOException e) {
            settings
                .listener()
                .notice("The saved keys and values are damaged, so they are computed again.");
          }
          return true;
        });
  }

  /** Gives a sequence's pages back. */
  public void release(Sequence sequence) {
    lock.lock();
    try {
      Loaded device = loaded;
      if (device != null) device.release(sequence);
    } finally {
      lock.unlock();
    }
  }

  @Override
  public void close() {
    closed = true;
    worker.stop();
    holdingLock(this::free);
  }

  private boolean free() {
    Loaded device = loaded;
    if (generator != null) generator.close(closed());
    generator = null;
    loaded = null;
    if (pictures != null) pictures.close();
    if (device != null) device.runner().close();
    if (drafter != null) drafter.close();
    loader.close();
    return true;
  }

  public AdderException givesNoText() {
    return program().readout().filter(Readout::scores).isPresent()
        ? Status.UNSUPPORTED.error(
            "The model is a reranker, which scores documents and writes no text. Use `adder"
                + " rerank`, /v1/rerank or Model.rerank.")
        : Status.UNSUPPORTED.error(
            "The model is an encoder, which gives embeddings and no text. Use `adder embed`,"
                + " /v1/embeddings or Model.embed.");
  }

  public static AdderException closed() {
    return Status.CANCELLED.error("The model is closed. Load it again.");
  }

  static AdderException outsideVocabulary(int token, int size) {
    return Status.INVALID_ARGUMENT.error(
        "Token %d is outside the model's vocabulary of %,d. Check that the tokenizer is the model's"
            + " own.",
        token, size);
  }

  private boolean step() {
    lock.lock();
    try {
      if (generator == null) return false;
      worker.drain(generator.scheduler()::add);
      boolean worked = generator.step();
      turn = generator.scheduler().turn();
      load = generator.scheduler().load();
      return worked;
    } finally {
      lock.unlock();
    }
  }

  private Loaded ready(Sequence sequence, int[] tokens, int count, int firstOutput) {
    if (!program().givesLogits()) throw givesNoText();
    sequence.keepCommon(tokens, firstOutput);
    check(tokens, sequence.length(), count);
    Loaded device = announced();
    checkFits(count);
    return device;
  }

  private Loaded announced() {
    Loaded device = loaded();
    while (!notices.isEmpty()) settings.listener().notice(notices.removeFirst());
    return device;
  }

  private Loaded loaded() {
    Loaded device = loaded;
    if (device != null) return device;
    notices.clear();
    Settings held =
        settings.withListener(
            new Listener() {
              @Override
              public void notice(String message) {
                if (loaded == null) notices.add(message);
                else settings.listener().notice(message);
              }
            });
    if (drafter == null && program().givesLogits())
      drafter = loader.standaloneDrafter().orElse(null);
    Settings left = drafter == null ? held : drafter.leftOf(held);
    Runner runner = loader.load(left, notices);
    if (drafter == null && runner instanceof TappedRunner tapped)
      drafter = loader.headDrafter(tapped);
    PictureEncoder encoder = loader.pictureEncoder(left);
    pictures = encoder;
    // A draft's first check would otherwise wait for kernels.
    if (drafter != null) runner.warmUp();
    device = Loaded.of(program(), runner, settings);
    generator =
        new Generator(
            device,
            Math.min(settings.parallel().orElse(Integer.MAX_VALUE), runner.capacity().sequences()),
            loader.stores(device),
            Optional.ofNullable(drafter).map(each -> new Speculator(each, runner.capacity())),
            encoder,
            loader.files(),
            () -> closed);
    load = generator.scheduler().load();
    loaded = device;
    return device;
  }

  private <T> T locked(Supplier<T> work) {
    return holdingLock(
        () -> {
          if (closed) throw closed();
          loader.files().check();
          try {
            return work.get();
          } finally {
            // A change of the files explains any other failure, and spoils any result.
            loader.files().check();
          }
        });
  }

  // A GPU's context belongs to a thread of the system, which a virtual thread may leave at any
  // wait.
  private <T> T holdingLock(Supplier<T> work) {
    if (Thread.currentThread().isVirtual())
      return Parallel.await(Parallel.meanwhile(() -> holdingLock(work)));
    lock.lock();
    try {
      return work.get();
    } finally {
      lock.unlock();
    }
  }
}
