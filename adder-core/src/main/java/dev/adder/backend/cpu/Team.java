package dev.adder.backend.cpu;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Threads that run one job together, the caller among them. They spin briefly when they wait, since
 * a step has hundreds of barriers, and then sleep, so that an idle engine burns nothing.
 */
final class Team implements AutoCloseable {
  private static final long SPIN_NANOS = 50_000;
  private static final long IDLE_SPIN_NANOS = 2_000_000;
  private static final int SPACING = 16; // longs, so that each counter has its own cache lines
  private static final int ARRIVED = 0;
  private static final int ROUND = SPACING;
  private static final int OPENINGS = ROUND + 1; // of a barrier, by its last thread or by a failure
  private static final int JOB = 2 * SPACING;
  private static final int BUSY = 3 * SPACING;
  private static final int ASLEEP = 4 * SPACING;
  private static final int CURSORS = 5 * SPACING;

  private static final Map<Integer, Team> SHARED = new HashMap<>();

  private final ReentrantLock turn = new ReentrantLock(true);
  private final int size;
  private final boolean crowded;
  private final AtomicLongArray counters;
  private final List<Thread> workers = new ArrayList<>();
  private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
  private volatile IntConsumer job = _ -> {};
  private volatile Thread caller = Thread.currentThread();
  private volatile boolean closed;
  private int users = 1;

  /** Unwinds the other threads once one has failed. */
  private static final class Abandoned extends RuntimeException {
    private static final long serialVersionUID = 1;
  }

  Team(int size) {
    this.size = size;
    crowded = size > Runtime.getRuntime().availableProcessors();
    counters = new AtomicLongArray(CURSORS + size * SPACING);
    for (int i = 1; i < size; i++) {
      int thread = i;
      workers.add(Thread.ofPlatform().daemon().name("adder-cpu-" + i).start(() -> serve(thread)));
    }
  }

  /**
   * Returns a team to close after use. Where two would not fit on the cores, models take turns at
   * one.
   */
  static Team of(int size) {
    if (2 * size <= Cores.physical()) return new Team(size);
    synchronized (SHARED) {
      Team team = SHARED.get(size);
      if (team != null) team.users++;
      return SHARED.computeIfAbsent(size, Team::new);
    }
  }

  int size() {
    return size;
  }

  /** Runs a job on every thread, and rethrows the first failure once all have stopped. */
  void run(IntConsumer work) {
    run(work, () -> {});
  }

  /** Does the same, and calls back when any wait for other models' jobs is over. */
  void run(IntConsumer work, Runnable onTurn) {
    turn.lock();
    try {
      onTurn.run();
      runAlone(work);
    } finally {
      job = _ -> {};
      turn.unlock();
    }
  }

  private void runAlone(IntConsumer work) {
    job = work;
    caller = Thread.currentThread();
    failure.set(null);
    counters.set(ARRIVED, 0);
    counters.incrementAndGet(ROUND);
    counters.set(BUSY, size);
    counters.incrementAndGet(JOB);
    wake();
    perform(0);
    for (long busy = counters.get(BUSY); busy > 0; busy = counters.get(BUSY))
      awaitChange(BUSY, busy, SPIN_NANOS);
    if (failure.get() instanceof RuntimeException e) throw e;
    if (failure.get() instanceof Error e) throw e;
  }

  /** Work on one of some numbered items. */
  interface Task {
    void run(int thread, int item);
  }

  /** Shares some items out, as a job of its own. */
  void forEach(int items, Task task) {
    run(thread -> share(thread, items, task));
  }

  /** Does a thread's part of some items, within a job. A barrier must come before the next. */
  void share(int thread, int items, Task task) {
    for (int item = take(thread, items); item >= 0; item = take(thread, items))
      task.run(thread, item);
  }

  /** Waits until every thread has come here, and starts a new round of {@link #take}. */
  void barrier() {
    long openings = counters.get(OPENINGS);
    if (counters.incrementAndGet(ARRIVED) == size) {
      counters.set(ARRIVED, 0);
      counters.incrementAndGet(ROUND);
      open();
    }
    if (failure.get() == null) awaitChange(OPENINGS, openings, SPIN_NANOS);
    if (failure.get() != null) throw new Abandoned();
  }

  /**
   * Returns an item of this round that no thread has had, or -1. A thread takes its own share in
   * order, so that it reads memory in one stream, and then helps the slower ones.
   */
  int take(int thread, int items) {
    long round = counters.get(ROUND) << 32;
    for (int i = 0; i < size; i++) {
      int owner = (thread + i) % size;
      int cursor = CURSORS + owner * SPACING;
      int end = shareStart(owner + 1, items);
      while (true) {
        long seen = counters.get(cursor);
        int item = (seen & 0xffffffff00000000L) == round ? (int) seen : shareStart(owner, items);
        if (item >= end) break;
        if (counters.compareAndSet(cursor, seen, round | item + 1)) return item;
      }
    }
    return -1;
  }

  /** Returns where a thread's even share of some items starts. */
  int shareStart(int thread, int items) {
    return (int) ((long) items * thread / size);
  }

  @Override
  public void close() {
    synchronized (SHARED) {
      if (--users > 0) return;
      SHARED.remove(size, this);
    }
    closed = true;
    counters.incrementAndGet(JOB);
    wake();
  }

  private void serve(int thread) {
    for (long done = 0; ; done++) {
      awaitChange(JOB, done, IDLE_SPIN_NANOS);
      if (closed) return;
      perform(thread);
    }
  }

  private void perform(int thread) {
    try {
      job.accept(thread);
    } catch (RuntimeException | Error e) {
      failure.compareAndSet(null, e);
      open();
    } finally {
      if (counters.decrementAndGet(BUSY) == 0 && thread > 0) LockSupport.unpark(caller);
    }
  }

  // Yielding would hand a busy neighbour a whole time slice at every barrier. A sleeper gets its
  // core back when it is woken.
  private void awaitChange(int counter, long seen, long spinNanos) {
    for (long since = System.nanoTime();
        !crowded && System.nanoTime() - since < spinNanos;
        Thread.onSpinWait()) {
      if (counters.get(counter) != seen) return;
    }
    counters.incrementAndGet(ASLEEP);
    while (counters.get(counter) == seen) LockSupport.park();
    counters.decrementAndGet(ASLEEP);
  }

  private void open() {
    counters.incrementAndGet(OPENINGS);
    wake();
  }

  private void wake() {
    if (counters.get(ASLEEP) == 0) return;
    LockSupport.unpark(caller);
    for (int i = 0; i < workers.size(); i++) LockSupport.unpark(workers.get(i));
  }
}
