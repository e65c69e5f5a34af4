package dev.adder.engine;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class BatchSizerTest {
  private static final int STEPS = 2000;

  // Returns how many tokens each answer got, and then the time of all steps.
  private static long[] run(int answers, IntToLongFunction stepNanos) {
    var sizer = new BatchSizer(512);
    long[] totals = new long[answers + 1];
    for (int step = 0; step < STEPS; step++) {
      List<Integer> chosen = sizer.choose(IntStream.range(0, answers).boxed().toList());
      chosen.forEach(answer -> totals[answer]++);
      long time = stepNanos.applyAsLong(chosen.size());
      totals[answers] += time;
      sizer.record(chosen.size(), time);
    }
    return totals;
  }

  @Test
  void oneMoreAnswerNeverLowersTheTotalMuchAndAllGetTheirTurn() {
    double before = 0;
    for (int answers : new int[] {4, 5, 8, 9, 127, 128, 129, 160, 255, 256, 257, 383, 384, 385}) {
      long[] totals =
          run(answers, rows -> rows <= 4 ? 1500 : 1000 + 3000L * Math.ceilDiv(rows, 128));
      LongSummaryStatistics tokens = LongStream.of(totals).limit(answers).summaryStatistics();
      double rate = (double) tokens.getSum() / totals[answers];
      assertThat(rate).as("%d answers", answers).isGreaterThan(0.98 * before);
      assertThat(tokens.getMax() - tokens.getMin()).isLessThanOrEqualTo(1);
      before = rate;
    }
  }

  @Test
  void oneSlowStepDoesNotKeepAnswersOut() {
    var first = new AtomicBoolean(true);
    long[] totals = run(6, rows -> first.getAndSet(false) ? 50_000 : 2400 + 50 * rows);
    assertThat(LongStream.of(totals).limit(6).min().orElseThrow()).isGreaterThan(STEPS - 5);
  }

  @Test
  void whereRowsAreCheapHardlyAnySitsOut() {
    assertThat(LongStream.of(run(100, rows -> 5000 + rows)).limit(100).min().orElseThrow())
        .isGreaterThan(STEPS * 99 / 100);
  }
}
