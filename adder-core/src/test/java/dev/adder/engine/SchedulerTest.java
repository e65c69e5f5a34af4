package dev.adder.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.backend.Batch;
import dev.adder.backend.Pooler;
import dev.adder.job.JobOutput;
import dev.adder.job.Sharing;
import dev.adder.program.Buffer;
import dev.adder.program.Output;
import dev.adder.program.Readout;
import java.util.HashMap;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.LongFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs the scheduler with no model: a page holds the tokens that were written to it. */
class SchedulerTest {
  private static final int PAGE = Batch.PAGE;

  private static Job job(int... prompt) {
    return new Job(Task.plain(prompt, 0, null, Penalties.NONE), null, _ -> {}, Adapter.NONE);
  }

  private static WindowPool noWindows() {
    return new WindowPool(0, 0, _ -> {});
  }

  private static int[] tokens(int seed, int count) {
    return new SplittableRandom(seed).ints(count, 1, 1000).toArray();
  }

  @Test
  void aLongPromptLeavesRoomForThoseThatDecode() {
    var scheduler =
        new Scheduler(
            new PagePool(99, 0, noWindows()), new StatePool(0), 8, false, (_, _) -> false);
    Job prompt = job(tokens(1, 1000));
    Job decoding = job(7);
    scheduler.add(prompt);
    assertThat(scheduler.plan(512, 100, 512)).containsExactly(new Scheduler.Slice(prompt, 512));
    scheduler.add(decoding);
    assertThat(scheduler.plan(512, 100, 512))
        .containsExactly(new Scheduler.Slice(decoding, 1), new Scheduler.Slice(prompt, 100));
  }

  @Test
  void aQueryOvertakesTheTextsOfABulkJob() {
    var scheduler =
        new Scheduler(
            new PagePool(99, 0, noWindows()), new StatePool(0), 8, false, (_, _) -> false);
    var output = new Output.Pooled(new Buffer(0, 1), Readout.scoring(Readout.Pooling.FIRST));
    LongFunction<Job> text =
        turn ->
            new Job(
                Task.encoding(tokens(1, 50), Sharing.OPEN),
                _ -> {},
                new Pooler(output, 0, 50),
                turn);
    List<Job> bulk =
        Stream.iterate(text.apply(0), previous -> text.apply(previous.nextTurn()))
            .limit(20)
            .toList();
    bulk.forEach(scheduler::add);
    for (int step = 0; step < 10; step++) {
      Job query = text.apply(scheduler.turn());
      scheduler.add(query);
      List<Job> running = scheduler.planWhole(100).stream().map(Scheduler.Slice::job).toList();
      // Nor do queries that keep coming stop the bulk job.
      assertThat(running).containsExactly(bulk.get(step), query);
      running.forEach(scheduler::finish);
    }
  }

  @Test
  void promptsThatStartAlikeAreComputedOnce() {
    var scheduler =
        new Scheduler(
            new PagePool(99, 0, noWindows()), new StatePool(0), 8, false, (_, _) -> false);
    List<Job> jobs = Stream.generate(() -> job(tokens(1, 3 * PAGE + 5))).limit(3).toList();
    jobs.forEach(scheduler::add);
    scheduler.plan(512, 512, 512).forEach(scheduler::advance);
    jobs.getFirst().emit(new JobOutput.Token(1, 0, List.of()));
    scheduler.plan(512, 512, 512).forEach(scheduler::advance);
    assertThat(jobs).extracting(Job::cachedTokens).containsExactly(0, 3 * PAGE, 3 * PAGE);
    assertThat(scheduler.load().usedPages()).isEqualTo(6);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4})
  void underPressureEveryJobEndsHavingSeenOnlyItsOwnTokens(int seed) {
    var random = new SplittableRandom(seed);
    var pool = new PagePool(9, 2, noWindows());
    var scheduler = new Scheduler(pool, new StatePool(0), 6, false, (_, _) -> false);
    int[][] memory = new int[9][PAGE];
    var lengths = new HashMap<Job, Integer>();
    for (int step = 0; step < 1500 || !lengths.isEmpty(); step++) {
      assertThat(step).isLessThan(50_000);
      if (step < 1500 && random.nextInt(25) == 0) {
        Job job = job(tokens(random.nextInt(3), random.nextInt(1, 4 * PAGE)));
        lengths.put(job, random.nextInt(job.count, 6 * PAGE));
        scheduler.add(job);
      }
      List<Scheduler.Slice> slices = scheduler.plan(100, 30, 100);
      assertThat(slices.isEmpty()).isEqualTo(lengths.isEmpty());
      assertThat(
              slices.stream().mapToInt(slice -> slice.end() - slice.job().sequence.length()).sum())
          .isLessThanOrEqualTo(100);
      for (Scheduler.Slice slice : slices) {
        for (int at = slice.job().sequence.length(); at < slice.end(); at++)
          memory[slice.job().sequence.pages()[at / PAGE]][at % PAGE] = slice.job().tokens[at];
      }
      for (Scheduler.Slice slice : slices) {
        Job job = slice.job();
        assertThat(
                IntStream.range(0, slice.end())
                    .allMatch(
                        at -> memory[job.sequence.pages()[at / PAGE]][at % PAGE] == job.tokens[at]))
            .isTrue();
        scheduler.advance(slice);
        if (job.missing() == 0) job.emit(new JobOutput.Token(random.nextInt(1000), 0, List.of()));
        if (job.count > lengths.get(job) || random.nextInt(500) == 0) {
          scheduler.finish(job);
          lengths.remove(job);
        }
      }
    }
    assertThat(scheduler.load().preemptions()).isPositive();
    assertThat(pool.held()).isZero();
  }

  @Test
  void aSharedPageIsNeverWrittenOn() {
    var pool = new PagePool(4, 4, noWindows());
    int[] tokens = tokens(1, PAGE);
    var first = new Sequence();
    var second = new Sequence();
    pool.reserve(first, PAGE, Set.of());
    first.extend(tokens, PAGE);
    pool.seal(first.pages()[0], PageKey.start(""));
    assertThat(pool.share(second, PageKey.start(""))).isTrue();
    second.extend(tokens, PAGE);
    pool.rewind(second, tokens, 10);
    assertThat(second.length()).isZero();
    pool.rewind(first, tokens, 10);
    assertThat(first.length()).isEqualTo(10);
    assertThat(pool.find(PageKey.start(""))).isEmpty();
  }

  @Test
  void aCancelledJobEndsAsCancelledWhateverItHasQueued() {
    Job job = job(1);
    job.emit(JobOutput.End.FINISHED);
    assertThat(
            job.next(
                () -> {
                  job.cancel();
                  return false;
                }))
        .isEqualTo(JobOutput.End.CANCELLED);
  }
}
