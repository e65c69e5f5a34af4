package dev.adder.engine;

import dev.adder.job.JobOutput;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * The thread that does an engine's jobs. It starts with the first, and sleeps when there is none.
 */
final class Worker {
  private final Queue<Job> arrivals = new ConcurrentLinkedQueue<>();
  private final BooleanSupplier step;
  private final AtomicBoolean started = new AtomicBoolean();
  private final Thread thread =
      Thread.ofPlatform().daemon().name("adder-engine").unstarted(this::work);
  private volatile boolean stopped;

  /** Takes what does one step, and says whether there was anything to do. */
  Worker(BooleanSupplier step) {
    this.step = step;
  }

  void submit(Job job) {
    submitAll(List.of(job));
  }

  void submitAll(List<Job> jobs) {
    arrivals.addAll(jobs);
    if (stopped) drain(late -> late.emit(new JobOutput.Failure(Engine.closed())));
    else if (started.compareAndSet(false, true)) thread.start();
    else LockSupport.unpark(thread);
  }

  void drain(Consumer<Job> into) {
    for (Job job = arrivals.poll(); job != null; job = arrivals.poll()) into.accept(job);
  }

  void stop() {
    stopped = true;
    drain(job -> job.emit(new JobOutput.Failure(Engine.closed())));
    LockSupport.unpark(thread);
  }

  private void work() {
    // Waiting for the engine's lock may use up a wake-up, so the queue is looked at again.
    while (!stopped) {
      if (!step.getAsBoolean() && arrivals.isEmpty() && !stopped) LockSupport.park();
    }
  }
}
