package dev.adder.backend.cpu;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Status;
import dev.adder.testing.Fixtures;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.IntConsumer;
import org.junit.jupiter.api.Test;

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
