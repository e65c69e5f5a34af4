package dev.adder.engine;

import dev.adder.Settings;
import java.util.HashMap;
import java.util.Map;

/** Guesses how answers go on. A wrong guess costs time, and never changes an answer. */
interface Drafter extends AutoCloseable {
  /** The guesses for one job. It learns how good they were from the job's later tokens. */
  interface Guesser {
    /** Returns, for up to some next tokens, the chance that it guesses each and all before it. */
    double[] chances(int most);

    /** Guesses the first of the tokens whose chances it has just given; perhaps fewer. */
    int[] guess(int count);

    /** Hears that some rows of the step that has just run were its job's, from a position on. */
    default void follow(int firstRow, int position, int count) {}

    default void close() {}
  }

  Guesser open(Job job);

  /** Makes each of some guessers' guesses. */
  default Map<Guesser, int[]> guess(Map<Guesser, Integer> counts) {
    var guesses = new HashMap<Guesser, int[]>();
    counts.forEach((guesser, count) -> guesses.put(guesser, guesser.guess(count)));
    return guesses;
  }

  /** Hears that a step's tokens have all been chosen. */
  default void catchUp() {}

  /** Returns the time that guessing a token takes, given that of one of the model's steps. */
  default double nanosPerToken(double stepNanos) {
    return 0;
  }

  /** Returns settings that leave this drafter its memory. */
  default Settings leftOf(Settings settings) {
    return settings;
  }

  @Override
  default void close() {}
}
