package dev.adder.engine;

import dev.adder.backend.Batch;
import dev.adder.job.Occupancy;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * Decides which rows go into each step. The oldest jobs run. Each that is decoding gets its row,
 * and prompts share what is left in order. When pages run out, the youngest job gives up its own
 * and waits; so the oldest always advances. Texts to encode are queued fairly instead: each
 * caller's take their turns by its own count of tokens, so a query does not wait behind a bulk job.
 */
final class Scheduler {
  /** A job's rows in a step, from where its sequence ends. */
  record Slice(Job job, int end) {}

  /** Fills a page that a job has reserved from somewhere other than the model, if it can. */
  interface Restorer {
    boolean restore(PageKey key, int page);

    default boolean has(PageKey key) {
      return false;
    }

    /** Does the same for a page without its window part. */
    default boolean restoreGlobalPart(PageKey key, int page) {
      return false;
    }

    default boolean hasGlobalPart(PageKey key) {
      return false;
    }

    /** Does the same for the recurrent state at a page's end. */
    default boolean restoreState(PageKey key, int state) {
      return false;
    }

    default boolean hasState(PageKey key) {
      return false;
    }
  }

  private final PagePool pool;
  private final StateCachePolicy statePolicy;
  private final WindowCachePolicy windowPolicy;
  private final int parallel;
  private final boolean hasBlocks;

  private final TreeSet<Job> jobs =
      new TreeSet<>(
          Comparator.<Job>comparingLong(job -> job.turn).thenComparingLong(job -> job.ticket));
  private int running;
  private long preemptions;
  private long turn;

  /** Takes whether a picture's rows see each other, and so must be in one step. */
  Scheduler(PagePool pool, StatePool states, int parallel, boolean hasBlocks, Restorer restorer) {
    this.hasBlocks = hasBlocks;
    statePolicy = new StateCachePolicy(pool, states, restorer);
    this.pool = pool;
    this.parallel = parallel;
    windowPolicy = new WindowCachePolicy(pool, restorer);
  }

  void add(Job job) {
    jobs.add(job);
  }

  /** Drops a job that is paused, which keeps its pages until another needs them. */
  void suspend(Job job) {
    jobs.remove(job);
  }

  void finish(Job job) {
    jobs.remove(job);
    statePolicy.finish(job);
    if (job.pooler != null && !job.isCancelled()) turn = Math.max(turn, job.nextTurn());
    if (!job.keepsSequence) pool.release(job.sequence);
  }

  /** Returns the turn that a new caller's first text gets. */
  long turn() {
    return turn;
  }

  List<Job> jobs() {
    return List.copyOf(jobs);
  }

  /** Says whether the recurrent state after a job's first tokens is worth keeping for others. */
  boolean wantsState(Job job, int length) {
    return statePolicy.wants(job, length);
  }

  /** Returns the states that the planned step leaves for guesses and for reuse. */
  int spareStates() {
    return statePolicy.areNeeded() ? statePolicy.states().size() - 2 * running : Integer.MAX_VALUE;
  }

  Occupancy load() {
    int busy = Math.min(running, jobs.size());
    return new Occupancy(
        busy, jobs.size() - busy, pool.held(), pool.unused(), pool.size(), preemptions);
  }

  /**
   * Plans a step of at most {@code rows}, single rows first. It is empty if even the oldest job has
   * no room.
   *
   * @param rowsBesideDecoding how many rows of prompts may hold up the jobs that are decoding
   * @param mostRows what pictures and guesses may bring the step to
   */
  List<Slice> plan(int rows, int rowsBesideDecoding, int mostRows) {
    List<Job> admitted = admit(mostRows);
    running = admitted.size();
    var slices = new ArrayList<Slice>();
    admitted.stream()
        .filter(job -> job.missing() == 1)
        .forEach(job -> slices.add(new Slice(job, job.count)));
    int left =
        slices.isEmpty()
            ? rows
            : Math.min(rows, rowsBesideDecoding + slices.size()) - slices.size();
    // A prompt that starts like one before it waits, and then shares its pages.
    var underWay = new HashSet<PageKey>();
    for (Job job : admitted) {
      int done = job.sequence.length();
      if (job.missing() == 1 || left <= 0) continue;
      if (statePolicy.areNeeded()
          ? statePolicy.waits(job, admitted.subList(0, admitted.indexOf(job)))
          : hasWholePage(job) && !underWay.add(job.key(done / Batch.PAGE))) continue;
      int end = Math.min(job.count, done + left);
      if (hasBlocks) end = besideBlocks(job, end, slices);
      if (end > done) slices.add(new Slice(job, end));
      left -= job.missing();
    }
    return slices;
  }

  // A batch has room for one block more than its single rows.
  private int besideBlocks(Job job, int end, List<Slice> planned) {
    for (Spans.Span span : job.task.spans().within(end - 1, end)) {
      if (end >= span.end()) continue;
      boolean isFirstPrompt = planned.stream().allMatch(slice -> slice.job.missing() == 1);
      return isFirstPrompt && span.start() <= job.sequence.length() ? span.end() : span.start();
    }
    return end;
  }

  /**
   * Plans a step where attention looks ahead: the oldest jobs, each whole and sharing nothing, in
   * some rows or the first one's.
   */
  List<Slice> planWhole(int rows) {
    var slices = new ArrayList<Slice>();
    var busy = new HashSet<Sequence>();
    int left = Math.max(rows, jobs.first().count);
    for (Job job : jobs) {
      left -= job.count;
      if (left < 0 || slices.size() == parallel || !pool.reserve(job.sequence, job.count, busy))
        break;
      busy.add(job.sequence);
      slices.add(new Slice(job, job.count));
    }
    running = slices.size();
    return slices;
  }

  /** Gives a job pages for guessed tokens, if that takes none from another job. */
  boolean reserveAhead(Job job, int positions) {
    return pool.reserve(
        job.sequence,
        positions,
        jobs.stream().map(each -> each.sequence).collect(Collectors.toSet()));
  }

  /** Records that a slice has been computed, and seals the pages that it filled. */
  void advance(Slice slice) {
    Job job = slice.job;
    int from = job.sequence.length();
    job.noteComputed(slice.end - from);
    job.sequence.extend(job.tokens, slice.end);
    for (int page = from / Batch.PAGE; page < slice.end / Batch.PAGE; page++) {
      pool.seal(job.sequence.pages()[page], job.key(page));
      if (wantsState(job, (page + 1) * Batch.PAGE))
        statePolicy.states().seal(job.sequence, (page + 1) * Batch.PAGE, job.key(page));
    }
    windowPolicy.advance(job, from);
  }

  private List<Job> admit(int rows) {
    var candidates = new ArrayList<>(jobs.stream().limit(parallel).toList());
    WindowPool windows = pool.windows();
    if (windows.size() > 0 && windows.size() < pool.size())
      candidates.subList(windows.roomFor(candidates, rows), candidates.size()).clear();
    windows.unpin();
    Set<Sequence> busy =
        candidates.stream().map(job -> job.sequence).collect(Collectors.toCollection(HashSet::new));
    statePolicy.states().unpin();
    for (int i = 0; i < candidates.size(); i++) {
      Job job = candidates.get(i);
      if (!job.started) {
        job.sequence.show(job.task.spans().digests(0, job.count));
        pool.rewind(job.sequence, job.tokens, job.count - 1);
      }
      job.started = true;
      int reach = Math.min(statePolicy.reach(job), windowPolicy.reach(job));
      while (mayTakePage(job, reach) && windowPolicy.share(job, nextKey(job), reach)) takePage(job);
      do {
        // A whole prompt is reserved at once, or a preempted job would come back only to be
        // preempted.
        while (i < candidates.size() && !pool.reserve(job.sequence, job.count, busy))
          preempt(candidates.removeLast());
        while (i < candidates.size()
            && mayTakePage(job, reach)
            && (windowPolicy.share(job, nextKey(job), reach)
                || windowPolicy.restore(job, nextKey(job), reach))) takePage(job);
        reach = 0;
      } while (!statePolicy.resume(job) || !windowPolicy.resume(job));
    }
    return candidates;
  }

  private static boolean mayTakePage(Job job, int reach) {
    return hasWholePage(job) && job.sequence.length() < reach;
  }

  private void preempt(Job job) {
    if (job.generated() > 0 && job.missing() == 1) preemptions++;
    pool.release(job.sequence);
    statePolicy.states().release(job.sequence);
  }

  // The last token is always computed, since it gives the logits.
  private static boolean hasWholePage(Job job) {
    return (job.sequence.length() / Batch.PAGE + 1) * Batch.PAGE < job.count;
  }

  private static PageKey nextKey(Job job) {
    return job.key(job.sequence.length() / Batch.PAGE);
  }

  private static void takePage(Job job) {
    job.sequence.extend(job.tokens, (job.sequence.length() / Batch.PAGE + 1) * Batch.PAGE);
  }
}
