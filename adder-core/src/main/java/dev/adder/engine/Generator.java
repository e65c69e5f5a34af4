package dev.adder.engine;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Pooler;
import dev.adder.grammar.Constraint;
import dev.adder.job.JobOutput;
import dev.adder.program.Output;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Runs jobs on a loaded model, a step at a time, under the engine's lock. */
final class Generator {
  // Shorter prompts are computed about as fast as they are read back.
  private static final int FEWEST_STORED_PAGES = 8;
  private static final int FEWEST_ROWS_BESIDE_DECODING = 64;
  private static final int FEWEST_ROWS_TO_ENCODE = 128;
  private static final int MOST_READERS_WOKEN_IN_LINE = 1;
  private static final Executor COURIER =
      Executors.newSingleThreadExecutor(
          Thread.ofPlatform().daemon().name("adder-courier").factory());
  private static final int[] NO_DRAFT = {};
  private static final Duration LONGEST_STALL = Duration.ofMillis(250);

  private final Loaded device;
  private final Scheduler scheduler;
  private final Picker picker;
  private final PictureEncoder pictures;
  private final @Nullable MemorySegment pooledRows;
  private final boolean causal;
  private final boolean reduces;
  private final ChunkSizer brief;
  private final BatchSizer together;
  private final Optional<Stores> store;
  private final LinkedHashSet<PageKey> unsaved = new LinkedHashSet<>();
  private final Optional<Speculator> speculator;
  private final FileWatch files;
  private final BooleanSupplier closed;
  private boolean guessed;

  Generator(
      Loaded device,
      int parallel,
      Optional<Stores> store,
      Optional<Speculator> speculator,
      PictureEncoder pictures,
      FileWatch files,
      BooleanSupplier closed) {
    this.pictures = pictures;
    this.files = files;
    this.speculator = speculator;
    this.device = device;
    this.store = store;
    this.closed = closed;
    scheduler =
        new Scheduler(
            device.pages(),
            device.states(),
            parallel,
            device.program().block() > 0,
            store.isPresent() ? store.get() : (_, _) -> false);
    picker = new Picker(device.runner(), device.program().vocabulary());
    pooledRows =
        device.program().outputs().getFirst() instanceof Output.Pooled pooled
            ? Arena.ofAuto().allocate(JAVA_FLOAT, device.capacity().rows() * pooled.buffer().size())
            : null;
    if (pooledRows != null) device.batch().exchange(List.of(), List.of(pooledRows));
    causal = device.program().isCausal();
    reduces =
        device.runner().reduces()
            && device.program().readout().filter(Pooler::isReducible).isPresent();
    together = new BatchSizer(device.capacity().outputs());
    brief =
        new ChunkSizer(
            device.program().work() / device.runner().slowestRate(),
            LONGEST_STALL,
            device.capacity().rows());
  }

  Scheduler scheduler() {
    return scheduler;
  }

  void alwaysGuess(int tokens) {
    speculator.ifPresent(it -> it.alwaysGuess(tokens));
  }

  /** Runs one step, or with no job saves one page; and says whether there was anything to do. */
  boolean step() {
    for (Job job : scheduler.jobs()) {
      if (job.isCancelled()) finish(job);
    }
    List<Job> jobs = scheduler.jobs();
    if (jobs.isEmpty()) return saveOne();
    List<Scheduler.Slice> slices = List.of();
    try {
      int decoding = Math.min(jobs.size(), device.capacity().outputs());
      // A query waits for the step that is under way.
      int rows =
          Math.min(
              device.chunks().rows(),
              pooledRows == null
                  ? Integer.MAX_VALUE
                  : Math.max(FEWEST_ROWS_TO_ENCODE, brief.rows()));
      slices =
          !causal
              ? scheduler.planWhole(rows)
              : scheduler.plan(
                  Math.max(decoding, rows),
                  Math.max(brief.rows(), Math.max(FEWEST_ROWS_BESIDE_DECODING, 4 * decoding)),
                  device.capacity().rows());
      if (slices.isEmpty()) fail(jobs.getFirst(), Loaded.noRoom());
      else if (encodePictures(slices)) {
        if (isSized(slices)) slices = together.choose(slices);
        run(slices);
      }
    } catch (RuntimeException | Error e) {
      if (!device.shrinksFor(e))
        (slices.isEmpty() ? jobs : slices.stream().map(Scheduler.Slice::job).toList())
            .forEach(job -> fail(job, e));
    }
    return true;
  }

  /**
   * Encodes the pictures of a step, and says whether it can run as planned. A bad picture fails
   * only its own job.
   */
  private boolean encodePictures(List<Scheduler.Slice> slices) {
    for (Scheduler.Slice slice : slices) {
      Job job = slice.job();
      if (job.task.spans().isEmpty()) continue;
      try {
        job.shown =
            pictures.encode(
                job,
                job.sequence.length(),
                slice.end(),
                () -> closed.getAsBoolean() || job.isCancelled());
        if (pictures.makesRoom(device, job.count)) return false;
      } catch (RuntimeException | Error e) {
        fail(job, e);
        return false;
      }
    }
    return true;
  }

  private static boolean isDecoding(List<Scheduler.Slice> slices) {
    return slices.stream().allMatch(slice -> slice.job().missing() == 1);
  }

  private boolean isSized(List<Scheduler.Slice> slices) {
    return pooledRows == null && !guessed && device.runner().worksInTiles() && isDecoding(slices);
  }

  private boolean saveOne() {
    if (!unsaved.isEmpty() && files.failure().isPresent()) unsaved.clear();
    if (unsaved.isEmpty()) return false;
    store.orElseThrow().save(unsaved.removeFirst(), device);
    return true;
  }

  private void run(List<Scheduler.Slice> slices) {
    boolean decoding = isDecoding(slices);
    Map<Job, int[]> drafts =
        speculator
            .filter(_ -> decoding)
            .map(
                it ->
                    it.draft(
                        slices.stream().map(Scheduler.Slice::job).toList(),
                        Math.min(device.chunks().rows() - slices.size(), scheduler.spareStates())
                            + slices.size(),
                        scheduler::reserveAhead))
            .orElse(Map.of());
    guessed = !drafts.isEmpty();
    Batch batch = device.batch();
    batch.reset(
        () ->
            closed.getAsBoolean()
                || slices.getLast().job().isCancelled()
                    && slices.stream().allMatch(slice -> slice.job().isCancelled()));
    int spare =
        scheduler.spareStates() - drafts.values().stream().mapToInt(draft -> draft.length).sum();
    for (Scheduler.Slice slice : slices)
      spare -= add(slice, drafts.getOrDefault(slice.job(), NO_DRAFT), spare);
    files.glance();
    long nanos = device.run();
    files.glance();
    brief.record(batch.rows(), nanos);
    if (decoding) speculator.ifPresent(it -> it.record(batch.rows(), nanos));
    if (isSized(slices)) together.record(batch.rows(), nanos);
    if (pooledRows != null) pool(slices, pooledRows);
    else {
      speculator.ifPresent(it -> it.follow(slices, batch));
      generate(slices, drafts);
      speculator.ifPresent(Speculator::catchUp);
    }
  }

  private void pool(List<Scheduler.Slice> slices, MemorySegment rows) {
    files.check();
    int first = 0;
    for (int i = 0; i < slices.size(); i++) {
      Scheduler.Slice slice = slices.get(i);
      Job job = slice.job();
      Pooler pooler = requireNonNull(job.pooler);
      int from = job.sequence.length();
      if (reduces) pooler.addReduced(rows, i, slice.end());
      else pooler.add(rows, first, from, slice.end());
      first += slice.end() - from;
      if (causal) scheduler.advance(slice);
      if (slice.end() < job.count) continue;
      finish(job);
      job.emit(new JobOutput.Pooled(pooler.vector()));
    }
  }

  private void generate(List<Scheduler.Slice> slices, Map<Job, int[]> drafts) {
    int output = 0;
    for (Scheduler.Slice slice : slices) {
      Job job = slice.job();
      scheduler.advance(slice);
      if (job.missing() > 0) continue;
      int[] draft = drafts.getOrDefault(job, NO_DRAFT);
      try {
        produce(job, output, draft);
      } catch (RuntimeException e) {
        fail(job, e);
      }
      output += 1 + draft.length;
    }
    // Waking hundreds of readers takes milliseconds, which the device should not wait for.
    Runnable wakeReaders = () -> slices.forEach(slice -> slice.job().wakeReader());
    if (slices.size() <= MOST_READERS_WOKEN_IN_LINE) wakeReaders.run();
    else COURIER.execute(wakeReaders);
  }

  // Returns how many of the spare states it took.
  private int add(Scheduler.Slice slice, int[] draft, int spare) {
    Batch batch = device.batch();
    Job job = slice.job();
    if (reduces)
      batch.reduce(
          requireNonNull(job.pooler).reduction(batch.rows(), job.sequence.length(), slice.end()));
    device.pages().windows().pin(job.sequence, slice.end() + draft.length);
    int taken = 0;
    for (int at = job.sequence.length(); at < slice.end() + draft.length; at++) {
      boolean wantsLogits = pooledRows == null && at >= job.count - 1;
      job.task
          .spans()
          .addTo(
              batch,
              at < job.count ? job.tokens[at] : draft[at - job.count],
              at,
              job.sequence.pages(),
              wantsLogits,
              job.shown);
      batch.adapt(job.adapter.number());
      if (wantsLogits) Picker.ask(job, batch, at >= job.count);
      if (at == job.sequence.length()) batch.startFrom(device.states().current(job.sequence));
      boolean keepsState =
          at + 1 < slice.end() && taken < spare && scheduler.wantsState(job, at + 1);
      if (keepsState) taken++;
      if (keepsState || at + 1 >= slice.end())
        batch.keep(device.states().take(job.sequence, at + 1));
    }
    return taken;
  }

  // Each token is drawn just as it would be without a draft. Where it equals the guess, the next
  // row's output is there already.
  private void produce(Job job, int output, int[] draft) {
    for (int i = 0; goesOnAfter(job, output + i); i++) {
      if (i == draft.length || job.tokens[job.count - 1] != draft[i]) {
        if (job.pauseIfAhead()) scheduler.suspend(job);
        return;
      }
      job.acceptedGuesses.incrementAndGet();
      scheduler.advance(new Scheduler.Slice(job, job.count));
    }
  }

  private boolean goesOnAfter(Job job, int output) {
    Task task = job.task;
    if (job.generated() == 0 && task.sharing().storable()) noteForSaving(job);
    JobOutput.Token token = picker.pick(job, output);
    if (task.endTokens().contains(token.id())) {
      end(job, JobOutput.End.FINISHED);
      return false;
    }
    job.emit(token);
    Constraint constraint = task.constraint();
    if (constraint != null) constraint.accept(token.id());
    if (constraint != null && constraint.isComplete()) end(job, JobOutput.End.FINISHED);
    else if (job.generated() >= task.maxTokens()) end(job, JobOutput.End.TOKEN_LIMIT);
    else if (job.count > device.capacity().context()) end(job, JobOutput.End.CONTEXT_FULL);
    else return true;
    return false;
  }

  private void noteForSaving(Job job) {
    int pages = job.count / Batch.PAGE;
    for (int page = 0; store.isPresent() && pages >= FEWEST_STORED_PAGES && page < pages; page++)
      unsaved.add(job.key(page));
    while (unsaved.size() > device.pages().held() + device.pages().unused()) unsaved.removeFirst();
  }

  /** Fails every job, and saves what is still to be saved. */
  void close(Throwable reason) {
    scheduler.jobs().forEach(job -> fail(job, reason));
    while (!unsaved.isEmpty()) saveOne();
  }

  private void fail(Job job, Throwable cause) {
    finish(job);
    job.emit(new JobOutput.Failure(files.causeOf(cause)));
  }

  private void end(Job job, JobOutput last) {
    finish(job);
    job.emit(files.failure().<JobOutput>map(JobOutput.Failure::new).orElse(last));
  }

  private void finish(Job job) {
    scheduler.finish(job);
    job.shown = Map.of();
    speculator.ifPresent(it -> it.forget(job));
  }
}
