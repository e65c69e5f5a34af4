package dev.adder.speech;

import static java.util.Objects.requireNonNull;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.engine.Engine;
import dev.adder.io.Parallel;
import dev.adder.job.Occupancy;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.PriorityBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/**
 * Does the work of all recordings on one thread. Each step of the decoder takes all passes, and a
 * few windows to encode come between two steps.
 */
final class Batcher implements AutoCloseable {
  private static final long POLL_MILLIS = 50;

  private record Waiting(SpeechNetwork.Reading reading, CompletableFuture<Pass> ended) {}

  private record Unheard(
      SpeechNetwork.Window window, Hearing hearing, CompletableFuture<float[][][]> keys) {}

  private final SpeechNetwork network;
  private final Queue<Unheard> unheard = new ConcurrentLinkedQueue<>();
  private final ExecutorService worker;
  private final Semaphore room;
  // The lowest come first, since a place takes memory once it has been used.
  private final Queue<Integer> freePlaces = new PriorityBlockingQueue<>();
  private final List<Waiting> passes = new ArrayList<>();
  private boolean isStepping;
  private volatile boolean closed;

  /** A window of sound that has a place in the decoder's pages, until it is closed. */
  final class Hearing implements AutoCloseable {
    private final int place = requireNonNull(freePlaces.poll());
    private final BooleanSupplier isGone;
    private float[][][] keys = {};
    private volatile boolean isOver;

    private Hearing(BooleanSupplier isGone) {
      this.isGone = isGone;
    }

    <T extends Pass> T read(T pass) {
      var waiting = new Waiting(new SpeechNetwork.Reading(pass, place), new CompletableFuture<>());
      try {
        await(submit(() -> admit(waiting)), isGone);
        await(waiting.ended, isGone);
        return pass;
      } finally {
        waiting.ended.cancel(false);
      }
    }

    float[][][] keys() {
      return keys;
    }

    @Override
    public void close() {
      isOver = true;
      freePlaces.add(place);
      room.release();
    }
  }

  /** Loads a network on the thread that then runs it, to which a GPU's context belongs. */
  Batcher(Supplier<SpeechNetwork> loader) {
    worker =
        Executors.newSingleThreadExecutor(
            Thread.ofPlatform().daemon().name("adder-speech").factory());
    try {
      network = Parallel.await(CompletableFuture.supplyAsync(loader, worker));
    } catch (RuntimeException | Error e) {
      worker.shutdown();
      throw e;
    }
    room = new Semaphore(network.places, true);
    for (int place = 0; place < network.places; place++) freePlaces.add(place);
  }

  static AdderException givenUp() {
    return Status.CANCELLED.error("The transcription was given up.");
  }

  SpeechNetwork network() {
    return network;
  }

  Occupancy occupancy() {
    int running = network.places - room.availablePermits();
    return new Occupancy(
        running,
        room.getQueueLength(),
        running * network.pagesOfPlace,
        0,
        network.places * network.pagesOfPlace,
        0);
  }

  void acquire(Semaphore permits, BooleanSupplier isGone) {
    try {
      while (!permits.tryAcquire(POLL_MILLIS, TimeUnit.MILLISECONDS)) check(isGone);
    } catch (InterruptedException e) {
      throw interrupted();
    }
  }

  /** Waits for a place, and encodes a spectrogram into it. */
  Hearing hear(float[] spectrogram, boolean keepsKeys, BooleanSupplier isGone) {
    acquire(room, isGone);
    var hearing = new Hearing(isGone);
    try {
      var own =
          new Unheard(
              new SpeechNetwork.Window(spectrogram, hearing.place, keepsKeys),
              hearing,
              new CompletableFuture<>());
      unheard.add(own);
      // Each asks for one round, so there is one for it or an earlier one took it along.
      Future<?> _ = submit(this::hearSome);
      hearing.keys = await(own.keys, isGone);
      return hearing;
    } catch (RuntimeException | Error e) {
      hearing.close();
      throw e;
    }
  }

  @Override
  public synchronized void close() {
    if (closed) return;
    closed = true;
    CompletableFuture<Void> freed = CompletableFuture.runAsync(network::close, worker);
    worker.shutdown();
    freed.join();
  }

  private boolean hearSome() {
    var some = new ArrayList<Unheard>();
    while (some.size() < network.windows && !unheard.isEmpty()) {
      Unheard next = unheard.remove();
      if (!next.hearing.isOver) some.add(next);
    }
    if (some.isEmpty()) return false;
    try {
      List<float[][][]> keys =
          network.hear(
              some.stream().map(Unheard::window).toList(),
              () -> closed || some.stream().allMatch(each -> each.hearing.isOver));
      for (int i = 0; i < some.size(); i++) some.get(i).keys.complete(keys.get(i));
    } catch (RuntimeException | Error e) {
      some.forEach(each -> each.keys.completeExceptionally(e));
    }
    return true;
  }

  private boolean admit(Waiting waiting) {
    passes.add(waiting);
    if (!isStepping) worker.execute(this::step);
    isStepping = true;
    return true;
  }

  private void step() {
    passes.removeIf(each -> each.ended.isDone());
    isStepping = !passes.isEmpty() && !closed;
    if (!isStepping) return;
    try {
      network.step(passes.stream().map(Waiting::reading).toList(), () -> closed);
      passes.stream()
          .filter(each -> each.reading.hasEnded())
          .forEach(each -> each.ended.complete(each.reading.pass));
    } catch (RuntimeException | Error e) {
      passes.forEach(each -> each.ended.completeExceptionally(e));
    }
    try {
      worker.execute(this::step);
    } catch (RejectedExecutionException closing) {
      // Those who wait see that it is closed.
    }
  }

  private <T> Future<T> submit(Supplier<T> work) {
    try {
      return worker.submit(
          () -> {
            check(() -> false);
            return work.get();
          });
    } catch (RejectedExecutionException e) {
      throw Engine.closed();
    }
  }

  private <T> T await(Future<T> work, BooleanSupplier isGone) {
    while (true) {
      try {
        return work.get(POLL_MILLIS, TimeUnit.MILLISECONDS);
      } catch (TimeoutException notYet) {
        check(isGone);
      } catch (InterruptedException e) {
        throw interrupted();
      } catch (ExecutionException e) {
        if (closed) throw Engine.closed();
        if (e.getCause() instanceof Error error) throw error;
        throw (RuntimeException) requireNonNull(e.getCause());
      }
    }
  }

  private void check(BooleanSupplier isGone) {
    if (closed) throw Engine.closed();
    if (isGone.getAsBoolean()) throw givenUp();
  }

  private static AdderException interrupted() {
    Thread.currentThread().interrupt();
    return givenUp();
  }
}
