package dev.adder.engine;

import static java.util.Objects.requireNonNull;

import dev.adder.AdderException;
import dev.adder.backend.Batch;
import dev.adder.backend.Choice;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Guesses with a draft head, for all jobs at once. The head attends, so it must see every position;
 * but it catches up only when it is to guess, when a page is full and others may share it, or when
 * the store of streams is full.
 */
final class HeadDrafter implements Drafter {
  /** The chances of the first guess, of the second and of later ones, until the text says more. */
  private static final double[] EXPECTED = {0.8, 0.7, 0.6};

  private final TappedRunner model;
  private final HeadRunner head;
  private final double share;
  private final boolean sparesRepeatable;
  private final Set<Follower> followers = new LinkedHashSet<>();
  private final Set<Follower> moved = new LinkedHashSet<>();
  private final StepTimes times = new StepTimes(1);

  /** Takes whether to make no guesses for answers that can be repeated. */
  HeadDrafter(TappedRunner model, boolean sparesRepeatable) {
    this.sparesRepeatable = sparesRepeatable;
    this.model = model;
    head = new HeadRunner(model);
    share =
        (double) model.head().layer().bytesRead(0)
            / model.stages.stream().mapToLong(stage -> stage.program().bytesRead(0)).sum();
    model.beforeReuse(this::emptyStore);
  }

  @Override
  public Guesser open(Job job) {
    var follower = new Follower(job);
    followers.add(follower);
    return follower;
  }

  @Override
  public double nanosPerToken(double stepNanos) {
    return times.isKnown() ? times.of(1) : share * stepNanos;
  }

  @Override
  public void catchUp() {
    var rows = new ArrayList<HeadRunner.Row>();
    for (Follower each : moved) {
      // A job that has ended has given its pages back, but nobody has taken them yet.
      each.keepBefore(each.closed ? each.job.count : each.job.sequence.length());
      int count = each.streams.size() - (each.closed ? 0 : 1);
      if (each.closed || each.first / Batch.PAGE != (each.first + count) / Batch.PAGE)
        rows.addAll(each.take(count, null));
    }
    List<Follower> all = List.copyOf(moved);
    moved.clear();
    trying(all, () -> head.start(rows));
  }

  private void emptyStore() {
    var rows = new ArrayList<HeadRunner.Row>();
    for (Follower each : followers) {
      each.keepBefore(each.job.sequence.length());
      rows.addAll(each.take(each.streams.size(), null));
    }
    trying(List.copyOf(followers), () -> head.start(rows));
  }

  @Override
  public Map<Guesser, int[]> guess(Map<Guesser, Integer> counts) {
    long began = System.nanoTime();
    List<Follower> all = counts.keySet().stream().map(Follower.class::cast).toList();
    trying(all, () -> guessDeeperAndDeeper(all, counts));
    int made = all.stream().mapToInt(each -> each.guesses.length).sum();
    if (made > 0) times.record(1, (System.nanoTime() - began) / made);
    return all.stream().collect(Collectors.toMap(each -> each, each -> each.guesses));
  }

  private void guessDeeperAndDeeper(List<Follower> all, Map<Guesser, Integer> counts) {
    var rows = new ArrayList<HeadRunner.Row>();
    all.forEach(each -> rows.addAll(each.take(each.streams.size(), each.job.task.choice())));
    List<HeadRunner.Guess> guesses = head.start(rows);
    for (List<Follower> going = all; !going.isEmpty(); ) {
      rows.clear();
      var further = new ArrayList<Follower>();
      for (int i = 0; i < going.size(); i++) {
        Follower each = going.get(i);
        HeadRunner.Row next = each.add(guesses.get(i));
        if (each.guesses.length >= counts.getOrDefault(each, 0)) continue;
        further.add(each);
        rows.add(next);
      }
      going = further;
      if (!going.isEmpty()) guesses = head.goOn(rows);
    }
  }

  // Answers do not need the draft, whatever went wrong with it.
  private static void trying(List<Follower> followers, Runnable work) {
    try {
      work.run();
    } catch (AdderException e) {
      followers.forEach(each -> each.failed = true);
    }
  }

  /** Knows where the streams are of a job's latest positions, which the head has yet to see. */
  private final class Follower implements Guesser {
    private final Job job;
    private final List<HitRate> rates = Arrays.stream(EXPECTED).mapToObj(HitRate::new).toList();
    private final List<Integer> streams = new ArrayList<>();
    private int first;
    private int[] guesses = {};
    private int guessedAt;
    private boolean closed;
    private boolean failed;

    Follower(Job job) {
      this.job = job;
    }

    @Override
    public void follow(int firstRow, int position, int count) {
      if (failed) return;
      keepBefore(position);
      if (first + streams.size() != position) streams.clear();
      first = position - streams.size();
      for (int i = 0; i < count; i++) streams.add(model.placeOf(firstRow + i));
      moved.add(this);
    }

    @Override
    public double[] chances(int most) {
      if (guesses.length == 0) rates.forEach(HitRate::relax);
      HitRate.learn(guesses, guessedAt, job, this::rate);
      guesses = new int[0];
      guessedAt = job.count;
      boolean isReady = !failed && !streams.isEmpty() && first + streams.size() == job.count - 1;
      boolean isSpared = sparesRepeatable && job.task.isRepeatable();
      return HitRate.chances(isReady && !isSpared ? most : 0, this::rate);
    }

    @Override
    public int[] guess(int count) {
      return requireNonNull(HeadDrafter.this.guess(Map.of(this, count)).get(this));
    }

    @Override
    public void close() {
      closed = true;
      followers.remove(this);
    }

    private HitRate rate(int depth) {
      return rates.get(Math.min(depth, rates.size() - 1));
    }

    void keepBefore(int end) {
      streams.subList(Math.clamp(end - first, 0, streams.size()), streams.size()).clear();
    }

    // An answer's very last row has no next token, and gets its own.
    List<HeadRunner.Row> take(int count, @Nullable Choice ofLast) {
      var rows = new ArrayList<HeadRunner.Row>();
      for (int i = 0; i < count; i++, first++)
        rows.add(
            new HeadRunner.Row(
                streams.get(i),
                job.tokens[Math.min(first + 1, job.count - 1)],
                first,
                job.sequence.pages(),
                i == count - 1 ? ofLast : null));
      streams.subList(0, rows.size()).clear();
      return rows;
    }

    // Returns the row that would give the guess after it.
    HeadRunner.Row add(HeadRunner.Guess guess) {
      guesses = Arrays.copyOf(guesses, guesses.length + 1);
      guesses[guesses.length - 1] = guess.token();
      return new HeadRunner.Row(
          guess.place(),
          guess.token(),
          job.count - 2 + guesses.length,
          job.sequence.pages(),
          job.task.choice());
    }
  }
}
