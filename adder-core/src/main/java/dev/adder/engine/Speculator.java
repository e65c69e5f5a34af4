package dev.adder.engine;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiPredicate;
import java.util.stream.Collectors;

/**
 * Decides how many guessed tokens each job adds to a step: the likeliest, for as long as they raise
 * the tokens expected in a second. So it turns itself off where guessing does not pay.
 */
final class Speculator {
  private static final int LONGEST_DRAFT = 15;
  // Estimates are rough, so a small gain is not worth the risk.
  private static final double LEAST_GAIN = 1.08;
  private static final double LEAST_CHANCE = 0.1;

  private record Guess(Job job, double chance) {}

  private final Drafter drafter;
  private final Capacity capacity;
  private final StepTimes times;
  private final Map<Job, Drafter.Guesser> guessers = new HashMap<>();

  private int fixedLength;

  Speculator(Drafter drafter, Capacity capacity) {
    this.drafter = drafter;
    this.capacity = capacity;
    times = new StepTimes(capacity.outputs());
  }

  /**
   * Returns the drafts for a step in which each job has one row.
   *
   * @param reserves gives a job pages for a number of positions, or says that it cannot
   */
  Map<Job, int[]> draft(List<Job> jobs, int mostRows, BiPredicate<Job, Integer> reserves) {
    var guesses = new ArrayList<Guess>();
    for (Job job : jobs) {
      int most =
          Math.clamp(
              Math.min(job.task.maxTokens() - job.generated() - 1, capacity.context() - job.count),
              0,
              fixedLength > 0 ? fixedLength : LONGEST_DRAFT);
      for (double chance : guesser(job).chances(most)) {
        if (chance >= LEAST_CHANCE || fixedLength > 0) guesses.add(new Guess(job, chance));
      }
    }
    if (guesses.isEmpty()) return Map.of();
    guesses.sort(Comparator.comparingDouble(Guess::chance).reversed());
    var lengths = new LinkedHashMap<Job, Integer>();
    for (Guess guess :
        guesses.subList(
            0, worthwhile(guesses, jobs.size(), Math.min(mostRows, capacity.outputs()))))
      lengths.merge(guess.job, 1, Integer::sum);
    lengths
        .entrySet()
        .removeIf(it -> !reserves.test(it.getKey(), it.getKey().count + it.getValue()));
    var counts = new LinkedHashMap<Drafter.Guesser, Integer>();
    lengths.forEach((job, length) -> counts.put(guesser(job), length));
    Map<Drafter.Guesser, int[]> made = drafter.guess(counts);
    return lengths.keySet().stream()
        .collect(Collectors.toMap(job -> job, job -> requireNonNull(made.get(guesser(job)))));
  }

  /** Tells the drafter whose rows a step has just run. */
  void follow(List<Scheduler.Slice> slices, Batch batch) {
    int row = 0;
    for (Scheduler.Slice slice : slices) {
      int end = batch.sequenceEnd(row);
      guesser(slice.job()).follow(row, batch.position(row), end - row);
      row = end;
    }
  }

  void catchUp() {
    drafter.catchUp();
  }

  void alwaysGuess(int tokens) {
    fixedLength = tokens;
  }

  void record(int rows, long nanos) {
    times.record(rows, nanos);
  }

  void forget(Job job) {
    Drafter.Guesser guesser = guessers.remove(job);
    if (guesser != null) guesser.close();
  }

  private Drafter.Guesser guesser(Job job) {
    return guessers.computeIfAbsent(job, drafter::open);
  }

  private int worthwhile(List<Guess> guesses, int jobs, int mostRows) {
    if (fixedLength > 0) return Math.clamp(mostRows - jobs, 0, guesses.size());
    if (!times.isKnown()) return 0;
    double plain = times.of(jobs);
    double guessing = drafter.nanosPerToken(plain);
    double best = LEAST_GAIN * jobs / plain;
    double tokens = jobs;
    int chosen = 0;
    for (int count = 1; count <= Math.min(guesses.size(), mostRows - jobs); count++) {
      tokens += guesses.get(count - 1).chance;
      double speed = tokens / (Math.max(plain, times.of(jobs + count)) + count * guessing);
      if (speed > best) {
        best = speed;
        chosen = count;
      }
    }
    return chosen;
  }
}
