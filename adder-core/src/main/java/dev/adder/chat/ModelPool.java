package dev.adder.chat;

import static java.util.Objects.requireNonNull;

import dev.adder.AdderException;
import dev.adder.Listener;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.engine.Demand;
import dev.adder.io.Parallel;
import dev.adder.job.Occupancy;
import dev.adder.model.Whisper;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Owns the loaded models. It loads one at a time, in the order of asking, and makes room by
 * unloading those that have been idle longest. If all are in use, one takes no new work until its
 * own has ended.
 */
public final class ModelPool implements AutoCloseable {
  private static final long POLL_MILLIS = 100;

  /**
   * A loaded model as it is at one moment. While it is in use, it expires its keep-alive from now.
   */
  public record Held(
      Offer offer,
      String device,
      long bytes,
      int context,
      int users,
      Instant expires,
      Occupancy occupancy) {}

  /** Keeps a model loaded until it is closed. */
  public final class Lease implements AutoCloseable {
    private final Offer offer;
    private final Duration keepAlive;
    private @Nullable Slot slot;

    private Lease(Offer offer, Duration keepAlive) {
      this.offer = offer;
      this.keepAlive = keepAlive;
    }

    public TextModel model() {
      if (requireNonNull(slot).model instanceof TextModel text)
        return text.withAdapter(offer.adapter());
      throw Whisper.onlyTranscribes();
    }

    public SpeechModel speech() {
      if (requireNonNull(slot).model instanceof SpeechModel speech) return speech;
      throw SpeechModel.cannotHear();
    }

    @Override
    public void close() {
      synchronized (state) {
        if (slot != null) slot.release(keepAlive);
        slot = null;
        state.notifyAll();
      }
    }
  }

  private static final class Slot {
    final Offer offer;
    final PooledModel model;
    final String device;
    final long allowedBytes;
    final int places;
    int users;
    boolean leaving;
    long lastUsed = System.nanoTime();
    Duration keepAlive;

    Slot(Offer offer, PooledModel model, long allowedBytes) {
      this.offer = offer;
      this.model = model;
      this.allowedBytes = allowedBytes;
      keepAlive = offer.keepAlive();
      model.warmUp();
      device = model.device();
      places = model.places();
    }

    void release(Duration wanted) {
      users--;
      lastUsed = System.nanoTime();
      keepAlive = wanted;
    }

    Duration left() {
      return users > 0 ? keepAlive : keepAlive.minusNanos(System.nanoTime() - lastUsed);
    }
  }

  private final Object state = new Object();
  private final Map<String, Slot> slots = new LinkedHashMap<>();
  // Its first is loading, or about to.
  private final Deque<Lease> waiting = new ArrayDeque<>();
  private final boolean isShared;
  private final Listener listener;
  private int closing;
  private boolean closed;

  /**
   * Takes whether several models may come, so that none should plan for all that --max-memory
   * allows.
   */
  public ModelPool(boolean isShared, Listener listener) {
    this.isShared = isShared;
    this.listener = listener;
    Thread.ofPlatform().daemon().name("adder-keep-alive").start(this::unloadExpired);
  }

  /** Waits until a model is loaded, unless the caller leaves first. */
  public Lease acquire(Offer offer, Duration keepAlive, BooleanSupplier isGone) {
    var lease = new Lease(offer, keepAlive);
    synchronized (state) {
      if (joins(lease)) return lease;
      waiting.add(lease);
    }
    try {
      await(
          () -> lease.slot != null || joins(lease) || lease.equals(waiting.peek()) && closing == 0,
          isGone);
      if (!isGranted(lease)) load(offer, isGone);
      return lease;
    } catch (RuntimeException | Error e) {
      lease.close();
      throw e;
    } finally {
      synchronized (state) {
        waiting.remove(lease);
        state.notifyAll();
      }
    }
  }

  /** Has a model unloaded as soon as it is idle, and waits for that if it is idle now. */
  public void expire(Offer offer) {
    Slot slot;
    synchronized (state) {
      slot = slots.get(offer.source().key());
      if (slot != null) slot.keepAlive = Duration.ZERO;
      if (slot == null || slot.users > 0 || slot.leaving || !take(slot)) return;
    }
    unload(slot, "as asked");
  }

  public List<Held> held() {
    synchronized (state) {
      return slots.values().stream()
          .map(
              slot ->
                  new Held(
                      slot.offer,
                      slot.device,
                      slot.model.heldBytes(),
                      slot.model.context(),
                      slot.users,
                      Instant.now().plus(slot.left()),
                      slot.model.occupancy()))
          .toList();
    }
  }

  /** Returns how many requests the loaded models work on at once. */
  public int places() {
    synchronized (state) {
      return Math.max(1, slots.values().stream().mapToInt(slot -> slot.places).sum());
    }
  }

  /**
   * Returns why a model that is to stay for ever can no longer answer, if one cannot. Any other is
   * simply loaded again.
   */
  public Optional<AdderException> damage() {
    synchronized (state) {
      return slots.values().stream()
          .filter(ModelPool::stays)
          .flatMap(slot -> slot.model.damage().stream())
          .findFirst();
    }
  }

  @Override
  public void close() {
    List<Slot> all;
    synchronized (state) {
      closed = true;
      all = List.copyOf(slots.values());
      slots.clear();
      state.notifyAll();
    }
    all.forEach(slot -> slot.model.close());
  }

  private static boolean stays(Slot slot) {
    return slot.offer.keepAlive().equals(KeepAlive.FOR_EVER);
  }

  private boolean isGranted(Lease lease) {
    synchronized (state) {
      return lease.slot != null;
    }
  }

  private boolean joins(Lease lease) {
    Slot slot = slots.get(lease.offer.source().key());
    if (slot == null || slot.leaving || !stays(slot) && slot.model.damage().isPresent())
      return false;
    slot.users++;
    lease.slot = slot;
    return true;
  }

  private void load(Offer offer, BooleanSupplier isGone) {
    Offer.Source source = offer.source();
    Predicate<Slot> stale = slot -> slot.offer.source().key().equals(source.key());
    boolean evicted = true;
    while (evicted) evicted = evict(stale, "since its files have changed", isGone);
    Slot slot = null;
    while (slot == null) {
      try {
        // Reading a model would keep one of the few carriers of virtual threads from other
        // requests.
        slot = Parallel.await(Parallel.meanwhile(() -> open(offer, isGone)));
      } catch (AdderException e) {
        if (e.status() != Status.OUT_OF_MEMORY
            || !evict(_ -> true, "to make room for " + offer.id(), isGone)) throw e;
      }
    }
    listener.notice(
        String.format(
            Locale.ROOT,
            "%s runs on %s, with a context of %,d tokens.",
            offer.id(),
            slot.device,
            slot.model.context()));
    synchronized (state) {
      if (!closed) {
        slots.put(source.key(), slot);
        // All who waited for it get in before the next load can turn it out.
        for (Lease each : waiting) {
          if (each.slot == null && each.offer.source().key().equals(source.key())) {
            slot.users++;
            each.slot = slot;
          }
        }
        return;
      }
    }
    slot.model.close();
    throw stopping();
  }

  // A load that lacked room would not fail, but shorten its context or take a slower device.
  private Slot open(Offer offer, BooleanSupplier isGone) {
    Settings settings = offer.source().settings();
    long limit = settings.maxMemoryMb().orElse(0) << 20;
    long allowed = 0;
    if (isShared && (limit > 0 || !held().isEmpty())) {
      Demand demand = Demand.of(offer.source().path(), settings);
      boolean evicted = true;
      while (evicted
          && demand.bytes()
              > Math.min(
                  demand.device().getAsLong(),
                  limit == 0 ? Long.MAX_VALUE : limit - allowedBytes()))
        evicted = evict(_ -> true, "to make room for " + offer.id(), isGone);
      long left = limit - allowedBytes();
      allowed =
          limit == 0
              ? 0
              : Math.min(left, Math.min(2 * demand.bytes(), (left + demand.bytes()) / 2));
    }
    PooledModel model =
        PooledModel.load(
            offer.source().path().toString(),
            allowed > 0 ? settings.withMaxMemoryMb(Math.ceilDiv(allowed, 1 << 20)) : settings);
    try {
      return new Slot(offer, model, allowed);
    } catch (RuntimeException | Error e) {
      model.close();
      throw e;
    }
  }

  private long allowedBytes() {
    synchronized (state) {
      return slots.values().stream().mapToLong(slot -> slot.allowedBytes).sum();
    }
  }

  // Unloads one of some models, or waits for one that is on its way out; and says whether there was
  // any.
  private boolean evict(Predicate<Slot> among, String why, BooleanSupplier isGone) {
    Slot chosen;
    synchronized (state) {
      if (closing > 0) {
        pause(POLL_MILLIS);
        return true;
      }
      chosen =
          slots.values().stream()
              .filter(among)
              .min(
                  Comparator.<Slot, Boolean>comparing(slot -> slot.users > 0)
                      .thenComparingLong(slot -> slot.lastUsed))
              .orElse(null);
      if (chosen == null) return false;
      chosen.leaving = true;
    }
    // Another may fall idle first.
    var taken = new ArrayList<Slot>();
    try {
      await(
          () ->
              Stream.concat(Stream.of(chosen), List.copyOf(slots.values()).stream().filter(among))
                  .anyMatch(slot -> slot.users == 0 && take(slot) && taken.add(slot)),
          isGone);
    } finally {
      synchronized (state) {
        chosen.leaving = false;
      }
    }
    unload(taken.getFirst(), why);
    return true;
  }

  private boolean take(Slot slot) {
    boolean taken = slots.remove(slot.offer.source().key(), slot);
    if (taken) closing++;
    return taken;
  }

  private void unload(Slot slot, String why) {
    try {
      slot.model.close();
      // Otherwise the heap keeps the size that the tokenizers of many models have grown it to.
      System.gc();
      listener.notice("Unloaded " + slot.offer.id() + ", " + why + ".");
    } finally {
      synchronized (state) {
        closing--;
        state.notifyAll();
      }
    }
  }

  private void unloadExpired() {
    for (Slot slot = nextExpired(); slot != null; slot = nextExpired())
      unload(slot, "which was idle");
  }

  private @Nullable Slot nextExpired() {
    synchronized (state) {
      while (!closed) {
        Slot first =
            slots.values().stream()
                .filter(slot -> slot.users == 0 && !slot.leaving)
                .min(Comparator.comparing(Slot::left))
                .orElse(null);
        if (first != null && !first.left().isPositive() && take(first)) return first;
        pause(first == null ? 0 : Math.max(1, first.left().toMillis()));
      }
      return null;
    }
  }

  // Asking whether the caller has gone may write to a socket, so that is done without the lock.
  private void await(BooleanSupplier condition, BooleanSupplier isGone) {
    while (true) {
      synchronized (state) {
        if (closed) throw stopping();
        if (condition.getAsBoolean()) return;
        pause(POLL_MILLIS);
      }
      if (isGone.getAsBoolean() || Thread.currentThread().isInterrupted())
        throw Status.CANCELLED.error("The request was given up before its model was loaded.");
    }
  }

  @SuppressWarnings("WaitNotInLoop")
  private void pause(long millis) {
    try {
      state.wait(millis);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private static AdderException stopping() {
    return Status.CANCELLED.error("The server is stopping. Try again later.");
  }
}
