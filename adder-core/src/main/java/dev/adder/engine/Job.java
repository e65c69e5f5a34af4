package dev.adder.engine;

import dev.adder.backend.Adjustments;
import dev.adder.backend.Batch;
import dev.adder.backend.Pooler;
import dev.adder.job.JobOutput;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A task under way. One thread reads it, while the engine's works on it. It runs only a little
 * ahead of its reader, so one that nobody reads costs no time, and its pages go to others.
 */
public final class Job {
  private static final int MOST_UNREAD = 16;
  private static final long POLL_MILLIS = 100;
  private static final AtomicLong TICKETS = new AtomicLong();

  final Task task;
  final Adapter adapter;
  final Sequence sequence;
  final boolean keepsSequence;
  final AtomicInteger acceptedGuesses = new AtomicInteger();

  /** The lengths at which other prompts are known to leave this one. */
  final Set<Integer> partings = new HashSet<>();

  final long ticket = TICKETS.incrementAndGet();

  /** What takes its rows, if it gives a vector and no tokens. */
  final @Nullable Pooler pooler;

  /** Its place in the queue, before its age counts. */
  final long turn;

  private final Consumer<Job> resume;
  private final Queue<JobOutput> outputs = new ConcurrentLinkedQueue<>();
  private final Semaphore arrivals = new Semaphore(0);
  private final AtomicBoolean paused = new AtomicBoolean();
  private final List<PageKey> keys = new ArrayList<>();
  private final Penalties.Tally tally;
  private volatile boolean cancelled;
  private final AtomicInteger computed = new AtomicInteger();
  int[] tokens;
  int count;
  boolean started;

  /** The values of the pictures in its latest step, of which the next may need the rest. */
  Map<Spans.Span, float[][]> shown = Map.of();

  /** Up to what count the constraint is expected to refuse tokens, because it lately has. */
  int wayward;

  Job(Task task, @Nullable Sequence kept, Consumer<Job> resume, Adapter adapter) {
    this(task, kept, resume, adapter, null, 0);
  }

  /** Makes a job that gives a vector. */
  Job(Task task, Consumer<Job> resume, Pooler pooler, long turn) {
    this(task, null, resume, Adapter.NONE, pooler, turn);
  }

  private Job(
      Task task,
      @Nullable Sequence kept,
      Consumer<Job> resume,
      Adapter adapter,
      @Nullable Pooler pooler,
      long turn) {
    this.adapter = adapter;
    this.pooler = pooler;
    this.turn = turn;
    this.task = task;
    this.resume = resume;
    sequence = kept == null ? new Sequence() : kept;
    keepsSequence = kept != null;
    tally = task.penalties().new Tally();
    tokens = task.prompt();
    count = tokens.length;
  }

  /**
   * Waits for the next output. The job is cancelled if meanwhile its reader is found to be gone.
   */
  public JobOutput next(BooleanSupplier readerIsGone) {
    try {
      while (!cancelled) {
        arrivals.drainPermits();
        boolean _ = arrivals.tryAcquire(outputs.isEmpty() ? POLL_MILLIS : 0, TimeUnit.MILLISECONDS);
        JobOutput output = outputs.poll();
        if (outputs.size() <= MOST_UNREAD / 2) wake();
        if (readerIsGone.getAsBoolean()) cancel();
        // A step that is cancelled fails, and may say so before the cancellation itself does.
        else if (output != null && !cancelled) return output;
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      cancel();
    }
    return JobOutput.End.CANCELLED;
  }

  /** Ends the job, from any thread. */
  public void cancel() {
    cancelled = true;
    emit(JobOutput.End.CANCELLED);
    wake();
  }

  /** Returns how many of the prompt's tokens did not have to be computed. */
  public int cachedTokens() {
    return computed.get() == 0 ? 0 : Math.max(0, task.prompt().length - computed.get());
  }

  boolean sharesWith(Job other) {
    return adapter.equals(other.adapter)
        && task.sharing().owner().equals(other.task.sharing().owner());
  }

  boolean isCancelled() {
    return cancelled;
  }

  /** Returns the earliest turn of its caller's next job. */
  long nextTurn() {
    return turn + task.prompt().length;
  }

  int generated() {
    return count - task.prompt().length;
  }

  Adjustments adjustments() {
    return tally.after(tokens, count);
  }

  int missing() {
    return count - sequence.length();
  }

  void noteComputed(int rows) {
    if (generated() == 0) computed.addAndGet(rows);
  }

  /** Returns the key of one of the full pages. */
  PageKey key(int page) {
    while (keys.size() <= page)
      keys.add(
          (keys.isEmpty() ? PageKey.start(task.sharing().owner()).under(adapter) : keys.getLast())
              .next(tokens, keys.size() * Batch.PAGE, task.spans()));
    return keys.get(page);
  }

  /** Passes on an output. A token's reader sleeps on until it is woken. */
  void emit(JobOutput output) {
    if (output instanceof JobOutput.Token token) {
      if (count == tokens.length) tokens = Arrays.copyOf(tokens, 2 * count);
      tokens[count++] = token.id();
    }
    outputs.add(output);
    if (!(output instanceof JobOutput.Token)) wakeReader();
  }

  void wakeReader() {
    arrivals.release();
  }

  /** Says whether the job is now left to its reader, who will hand it back. */
  boolean pauseIfAhead() {
    if (outputs.size() < MOST_UNREAD) return false;
    paused.set(true);
    if (cancelled || outputs.size() <= MOST_UNREAD / 2) wake();
    return true;
  }

  // The next job on a kept sequence must not overtake this one's return to the engine.
  private synchronized void wake() {
    if (paused.compareAndSet(true, false)) resume.accept(this);
  }
}
