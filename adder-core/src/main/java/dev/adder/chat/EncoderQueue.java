package dev.adder.chat;

import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;

/** Gathers the texts of all threads into batches. Whoever has the lock works for all who wait. */
final class EncoderQueue {
  private static final int MOST_GATHERED = 256;

  private record Item(int[] tokens, CompletableFuture<float[][]> states) {}

  private final Function<List<int[]>, List<float[][]>> encoder;
  private final Queue<Item> waiting = new ConcurrentLinkedQueue<>();
  private final ReentrantLock lock = new ReentrantLock(true);

  /** Takes what encodes the first of some texts, and as many more as fit a batch. */
  EncoderQueue(Function<List<int[]>, List<float[][]>> encoder) {
    this.encoder = encoder;
  }

  /** Returns the states of the first of some texts, and of those after it that shared its batch. */
  List<float[][]> encode(List<int[]> texts) {
    List<Item> own =
        texts.stream()
            .limit(MOST_GATHERED)
            .map(tokens -> new Item(tokens, new CompletableFuture<>()))
            .toList();
    waiting.addAll(own);
    lock.lock();
    try {
      while (!own.getFirst().states.isDone()) runBatch();
      return own.stream()
          .takeWhile(item -> item.states.isDone())
          .map(item -> item.states.join())
          .toList();
    } finally {
      // The rest go to the back of the queue, so that a long list does not hold others up.
      waiting.removeAll(new HashSet<>(own));
      lock.unlock();
    }
  }

  private void runBatch() {
    for (float[][] states :
        encoder.apply(waiting.stream().limit(MOST_GATHERED).map(Item::tokens).toList()))
      waiting.remove().states.complete(states);
  }
}
