package dev.adder.io;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Shares numbered jobs among a few threads, the caller among them. */
public final class Parallel {
  private static final Executor OWN_THREAD = task -> Thread.ofPlatform().daemon().start(task);

  private Parallel() {}

  /** Starts work on a thread of its own. */
  public static <T> CompletableFuture<T> meanwhile(Supplier<T> work) {
    return CompletableFuture.supplyAsync(work, OWN_THREAD);
  }

  /** Waits for work that was started, and throws what it threw. */
  public static <T> T await(CompletableFuture<T> work) {
    try {
      return work.join();
    } catch (CompletionException e) {
      if (e.getCause() instanceof Error error) throw error;
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }

  /** Starts the jobs in order, and rethrows the first failure once all threads have stopped. */
  public static void forEach(int threads, int jobs, IntConsumer job) {
    var next = new AtomicInteger();
    var failure = new AtomicReference<@Nullable Throwable>();
    Runnable work =
        () -> {
          try {
            for (int i = next.getAndIncrement();
                i < jobs && failure.get() == null;
                i = next.getAndIncrement()) job.accept(i);
          } catch (RuntimeException | Error e) {
            failure.compareAndSet(null, e);
          }
        };
    List<CompletableFuture<Void>> others =
        IntStream.range(1, Math.min(threads, jobs))
            .mapToObj(_ -> CompletableFuture.runAsync(work, OWN_THREAD))
            .toList();
    work.run();
    others.forEach(CompletableFuture::join);
    if (failure.get() instanceof RuntimeException e) throw e;
    if (failure.get() instanceof Error e) throw e;
  }
}
