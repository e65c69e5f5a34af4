package dev.adder.engine;

import dev.adder.backend.Batch;
import dev.adder.grammar.Constraint;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;

/** Runs jobs on a loaded model, a step at a time, under the engine's lock. */
final class Generator {
  // Shorter prompts are computed about as fast as they are read back.
  private static final int FEWEST_STORED_PAGES = 8;
  private static final int FEWEST_ROWS_BESIDE_DECODING = 64;
  private static final Duration LONGEST_STALL = Duration.ofMillis(250);

  private final Loaded device;
  private final Scheduler scheduler;
  private final Picker picker;
  private final ChunkSizer brief;
  private final Optional<PrefixStore> store;
  private final LinkedHashSet<PageKey> unsaved = new LinkedHashSet<>();
  private final BooleanSupplier closed;

  Generator(Loaded device, int parallel, Optional<PrefixStore> store, BooleanSupplier closed) {
    this.device = device;
    this.store = store;
    this.closed = closed;
    scheduler =
        new Scheduler(
            device.pages(),
            parallel,
            (key, page) -> store.filter(disk -> disk.read(key, page)).isPresent());
    picker = new Picker(device.program().vocabulary());
    brief =
        new ChunkSizer(
            device.program().work() / device.runner().slowestRate(),
            LONGEST_STALL,
            device.capacity().rows());
  }

  Scheduler scheduler() {
    return scheduler;
  }

  /** Runs one step, or with no job saves one page; and says whether there was anything to do. */
  boolean step() {
    for (Job job : scheduler.jobs()) {
      if (job.isCancelled()) scheduler.finish(job);
    }
    List<Job> jobs = scheduler.jobs();
    if (jobs.isEmpty()) return saveOne();
    List<Scheduler.Slice> slices = List.of();
    try {
      int decoding = Math.min(jobs.size(), device.capacity().outputs());
      slices =
          scheduler.plan(
              Math.max(decoding, device.chunks().rows()),
              Math.max(brief.rows(), Math.max(FEWEST_ROWS_BESIDE_DECODING, 4 * decoding)));
      if (slices.isEmpty()) fail(jobs.getFirst(), Loaded.noRoom());
      else run(slices);
    } catch (RuntimeException | Error e) {
      if (!device.shrinksFor(e))
        (slices.isEmpty() ? jobs : slices.stream().map(Scheduler.Slice::job).toList())
            .forEach(job -> fail(job, e));
    }
    return true;
  }

  private boolean saveOne() {
    if (unsaved.isEmpty()) return false;
    PageKey key = unsaved.removeFirst();
    device.pages().find(key).ifPresent(page -> store.orElseThrow().write(key, page));
    return true;
  }

  private void run(List<Scheduler.Slice> slices) {
    Batch batch = device.batch();
    batch.reset(
        () ->
            closed.getAsBoolean()
                || slices.getLast().job().isCancelled()
                    && slices.stream().allMatch(slice -> slice.job().isCancelled()));
    for (Scheduler.Slice slice : slices) {
      Job job = slice.job();
      for (int at = job.sequence.length(); at < slice.end(); at++)
        batch.add(job.tokens[at], at, job.sequence.pages(), at == job.count - 1);
      if (slice.end() == job.count && Picker.leavesToDevice(job.task))
        batch.choose(job.task.choice());
    }
    brief.record(batch.rows(), device.run());
    int output = 0;
    for (Scheduler.Slice slice : slices) {
      scheduler.advance(slice);
      try {
        if (slice.job().missing() == 0) produce(slice.job(), output++);
      } catch (RuntimeException e) {
        fail(slice.job(), e);
      }
    }
  }

  private void produce(Job job, int output) {
    Task task = job.task;
    if (job.generated() == 0) noteForSaving(job);
    Output.Token token = picker.pick(job, device.runner(), output);
    if (task.endTokens().contains(token.id())) {
      end(job, Output.End.FINISHED);
      return;
    }
    job.emit(token);
    Constraint constraint = task.constraint();
    if (constraint != null) constraint.accept(token.id());
    if (constraint != null && constraint.isComplete()) end(job, Output.End.FINISHED);
    else if (job.generated() >= task.maxTokens()) end(job, Output.End.TOKEN_LIMIT);
    else if (job.count > device.capacity().context()) end(job, Output.End.CONTEXT_FULL);
    else if (job.pauseIfAhead()) scheduler.suspend(job);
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
    end(job, new Output.Failure(cause));
  }

  private void end(Job job, Output last) {
    scheduler.finish(job);
    job.emit(last);
  }
}
