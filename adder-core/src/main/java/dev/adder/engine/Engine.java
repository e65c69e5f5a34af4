package dev.adder.engine;

import java.util.List;
import dev.adder.quantise.Precision;

import dev.adder.AdderException;
import dev.adder.Listener;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Choice;
import dev.adder.backend.Runner;
import dev.adder.backend.Sampler;
import dev.adder.format.Checkpoint;
import dev.adder.model.Architecture;
import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A checkpoint on a device: tokens in, logits out. Threads take turns, and may close it at any
 * time.
 */
public final class Engine implements AutoCloseable {
  private static final long QUICK_BYTES = 400 << 20;

  private final Checkpoint checkpoint;
  private final Settings settings;
  private final Precision precision;
  private volatile Program program; private Checkpoint running;
  private final ReentrantLock lock = new ReentrantLock(true);
  private final Sampler sampler = new Sampler();
  private final float[] logits;
  private final Deque<String> notices = new ArrayDeque<>();
  private @Nullable Loaded loaded;
  private volatile boolean closed;

  private record Loaded(Runner runner, Batch batch, PagePool pages, ChunkSizer chunks) {}

  /**
   * Takes over a checkpoint and checks it. Weights are read at first use, so that bad input fails
   * fast.
   */
  public Engine(Checkpoint checkpoint, Settings settings) {
    this.checkpoint = checkpoint;
    this.settings = settings;
    try {
      precision = new Precision(settings);
      program = precision.programOf(checkpoint); running = checkpoint;
    } catch (RuntimeException e) {
      checkpoint.close();
      throw e;
    }
    logits = new float[program.vocabulary()];
  }

  public Program program() {
    return program;
  }

  /** Reads the weights, unless that is done, and names the back end. */
  public String load() {
    return locked(() -> announced().runner.description());
  }

  /**
   * Reads a small model's weights while the caller does other work. Notices and any failure wait
   * for the first use. A large model is left alone, since a bad prompt would have to wait for it.
   */
  void loadIfQuick() {
    if (!settings.device().matches("auto|cpu.*") || precision.isLossy() || program.bytesRead(0) > QUICK_BYTES) return;
    CompletableFuture<Loaded> _ =
        CompletableFuture.supplyAsync(
            () -> locked(this::loaded), task -> Thread.ofPlatform().daemon().start(task));
  }

  /** Returns the longest sequence. Until the weights are read, memory may yet shorten it. */
  public int context() {
    return locked(
        () ->
            loaded == null
                ? Math.min(program.maxPositions(), settings.context().orElse(Integer.MAX_VALUE))
                : loaded.runner.capacity().context());
  }

  /** Throws unless a prompt of this length fits. */
  public void checkFits(int tokens) {
    if (tokens > context()) throw tooLong(String.format(Locale.ROOT, "%,d", tokens));
  }

  AdderException tooLong(String tokens) {
    String remedy = context() < program.maxPositions() ? ", or raise --context" : "";
    return Status.CONTEXT_FULL.error(
        "The prompt has %s tokens, but the context holds %,d. Shorten it%s.",
        tokens, context(), remedy);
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
    locked(() -> advance(sequence, tokens, count, firstOutput, null, cancelled, sink));
  }

  /** Returns the token that follows the first {@code count}. */
  public int next(
      Sequence sequence,
      int[] tokens,
      int count,
      Choice choice,
      Penalties penalties,
      BooleanSupplier cancelled) {
    return locked(
        () -> {
          int token =
              advance(
                  sequence,
                  tokens,
                  count,
                  count - 1,
                  penalties.isNone() ? choice : null,
                  cancelled,
                  row -> penalties.apply(row, tokens, count));
          return token >= 0 ? token : sampler.pick(logits, choice, count);
        });
  }

  // Returns the token if the back end chose it, in which case the logits stay there; or else -1.
  private int advance(
      Sequence sequence,
      int[] tokens,
      int count,
      int firstOutput,
      @Nullable Choice choice,
      BooleanSupplier cancelled,
      Consumer<float[]> sink) {
    sequence.keepCommon(tokens, firstOutput);
    checkTokens(tokens, sequence.length(), count);
    while (sequence.length() < count) {
      Loaded device = runChunk(sequence, tokens, count, firstOutput, choice, cancelled);
      for (int output = 0; output < device.batch.outputs(); output++) {
        if (choice != null && device.runner.token(output) >= 0) return device.runner.token(output);
        device.runner.logits(output, logits);
        sink.accept(logits);
      }
    }
    return -1;
  }

  /** Measures how many bytes a second the device can read; zero if it has no way to. */
  public double measureBandwidth() {
    return locked(() -> loaded().runner.measureBandwidth());
  }

  /** Gives a sequence's pages back. */
  public void release(Sequence sequence) {
    lock.lock();
    try {
      if (loaded != null) loaded.pages.release(sequence);
    } finally {
      lock.unlock();
    }
  }

  public Map<String, Long> takeProfile() {
    return locked(() -> loaded().runner.takeProfile());
  }

  @Override
  public void close() {
    closed = true;
    lock.lock();
    try {
      if (loaded != null) loaded.runner.close();
      loaded = null;
      for (Checkpoint open : List.of(running, checkpoint)) { if (open.mapping().scope().isAlive()) open.close(); }
    } finally {
      lock.unlock();
    }
  }

  private void checkTokens(int[] tokens, int from, int count) {
    checkFits(count);
    for (int i = from; i < count; i++) {
      if (tokens[i] < 0 || tokens[i] >= program.vocabulary()) {
        throw outsideVocabulary(tokens[i], program.vocabulary()); } } }

static AdderException outsideVocabulary(int token, int size) { return Status.INVALID_ARGUMENT.error("Token %d is outside the model's vocabulary of %,d. Check that the tokenizer is the model's own.", token, size); }

private Loaded runChunk(
      Sequence sequence,
      int[] tokens,
      int count,
      int firstOutput,
      @Nullable Choice choice,
      BooleanSupplier cancelled) {
    Loaded device = announced();
    checkFits(count);
    int start = sequence.length();
    int end =
        Math.min(
            count,
            Math.min(
                start + device.chunks.rows(),
                Math.max(start, firstOutput) + device.runner.capacity().outputs()));
    device.pages.reserve(sequence, end);
    device.batch.reset(() -> closed || cancelled.getAsBoolean());
    for (int at = start; at < end; at++)
      device.batch.add(tokens[at], at, sequence.pages(), at >= firstOutput);
    if (choice != null && end == count) device.batch.choose(choice);
    long began = System.nanoTime();
    device.runner.run(device.batch);
    device.chunks.record(end - start, System.nanoTime() - began);
    sequence.extend(tokens, end);
    return device;
  }

  private Loaded announced() {
    Loaded device = loaded();
    while (!notices.isEmpty()) settings.listener().notice(notices.removeFirst());
    return device;
  }

  private Loaded loaded() {
    if (loaded == null) {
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
      Backends.Target target = Backends.choose(held);
      if (!running.mapping().equals(checkpoint.mapping()) && running.mapping().scope().isAlive()) running.close();
running = precision.apply(checkpoint, () -> TextModel.textFiles(checkpoint, settings), () -> target.budget(settings), notices::add);
program = precision.programOf(running);
Runner runner = target.backend().load(program, target.device(), held);
Capacity capacity = runner.capacity();
loaded =
          new Loaded(
              runner,
              new Batch(capacity),
              new PagePool(capacity.pages()),
              new ChunkSizer(program.work() / runner.slowestRate(), settings.timeout(), capacity.rows()));
    }
    return loaded;
  }

  private <T> T locked(Supplier<T> work) {
    lock.lock();
    try {
      if (closed) throw Status.CANCELLED.error("The model is closed. Load it again.");
      return work.get();
    } finally {
      lock.unlock();
    }
  }
}
