package dev.adder.backend.cpu;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Status;
import dev.adder.io.Parallel;
import dev.adder.testing.Fixtures;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TeamTest {
  @Test
  void everyItemOfEveryRoundIsTakenOnce() {
    var taken = new AtomicLongArray(50);
    try (var team = new Team(5)) {
      team.run(
          thread -> {
            for (int items = 0; items <= 50; items++) {
              for (int item = team.take(thread, items); item >= 0; item = team.take(thread, items))
                taken.incrementAndGet(item);
              team.barrier();
            }
          });
    }
    for (int item = 0; item < 50; item++) assertThat(taken.get(item)).isEqualTo(50 - item);
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 40})
  @Timeout(30)
  void threadsSleepWhileOneIsLateAndOnceTheJobIsDone(int size) {
    var threads = new AtomicReferenceArray<Thread>(size);
    Runnable awaitSleepers =
        () -> {
          for (int i = 1; i < size; i++) {
            while (threads.get(i) == null || threads.get(i).getState() != Thread.State.WAITING)
              LockSupport.parkNanos(100_000);
          }
        };
    var passed = new AtomicInteger();
    try (var team = new Team(size)) {
      for (int job = 0; job < 3; job++) {
        team.run(
            thread -> {
              threads.set(thread, Thread.currentThread());
              if (thread == 0) awaitSleepers.run();
              for (int round = 0; round < 100; round++) team.barrier();
              passed.incrementAndGet();
            });
        awaitSleepers.run();
      }
    }
    assertThat(passed).hasValue(3 * size);
  }

  @Test
  void modelsThatFillTheCoresShareOneTeamUntilTheLastCloses() {
    int size = Runtime.getRuntime().availableProcessors() + 1;
    var done = new AtomicInteger();
    try (Team first = Team.of(size)) {
      try (Team second = Team.of(size)) {
        assertThat(second).isSameAs(first);
      }
      Parallel.forEach(4, 8, _ -> first.forEach(50, (_, _) -> done.incrementAndGet()));
    }
    assertThat(done).hasValue(400);
  }

  @Test
  void aFailureReachesTheCallerAndTheTeamWorksOn() {
    var passed = new AtomicInteger();
    try (var team = new Team(4)) {
      for (int failing : new int[] {2, 0, -1}) {
        IntConsumer job =
            thread -> {
              if (thread == failing) throw Status.TIMEOUT.error("late");
              team.barrier();
              passed.incrementAndGet();
            };
        if (failing >= 0) Fixtures.assertFails(Status.TIMEOUT, "late", () -> team.run(job));
        else team.run(job);
      }
    }
    assertThat(passed).hasValue(4);
  }
}
