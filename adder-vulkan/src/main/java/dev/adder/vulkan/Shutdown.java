package dev.adder.vulkan;

import dev.adder.Status;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Supplier;

/**
 * Destroys what is still open when the JVM ends, since NVIDIA's driver otherwise crashes the
 * process as it exits. All use of Vulkan passes through here, so that nothing is destroyed under
 * it.
 */
final class Shutdown {
  private static final int PATIENCE_SECONDS = 10;
  private static final ReadWriteLock USE = new ReentrantReadWriteLock();
  private static final Set<Gpu> OPEN = ConcurrentHashMap.newKeySet();

  private static volatile boolean begun;

  private Shutdown() {}

  /** Runs an ending after all else is destroyed. */
  static void atExit(Runnable ending) {
    try {
      Runtime.getRuntime().addShutdownHook(new Thread(() -> destroy(ending), "adder-vulkan-exit"));
    } catch (IllegalStateException alreadyEnding) {
      begun = true;
      refuseIfBegun();
    }
  }

  static Gpu open(Card card) {
    var gpu = new Gpu(card);
    OPEN.add(gpu);
    return gpu;
  }

  static void close(Gpu gpu) {
    USE.readLock().lock();
    try {
      gpu.close();
      if (!gpu.isHung()) OPEN.remove(gpu);
    } finally {
      USE.readLock().unlock();
    }
  }

  static <T> T waitsFor(Supplier<T> work) {
    USE.readLock().lock();
    try {
      refuseIfBegun();
      return work.get();
    } finally {
      USE.readLock().unlock();
    }
  }

  static void waitsUntilDone(Runnable work) {
    waitsFor(
        () -> {
          work.run();
          return true;
        });
  }

  static void refuseIfBegun() {
    if (begun) throw Status.CANCELLED.error("The process is ending.");
  }

  private static void destroy(Runnable ending) {
    begun = true;
    try {
      if (!USE.writeLock().tryLock(PATIENCE_SECONDS, TimeUnit.SECONDS)) return;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return;
    }
    try {
      OPEN.forEach(Gpu::close);
      if (OPEN.stream().noneMatch(Gpu::isHung)) ending.run();
    } finally {
      USE.writeLock().unlock();
    }
  }
}
