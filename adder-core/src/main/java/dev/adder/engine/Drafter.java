package dev.adder.engine;

import dev.adder.Settings;

/** Guesses how answers go on. A wrong guess costs time, and never changes an answer. */
interface Drafter extends AutoCloseable {
  /** The guesses for one job. It learns how good they were from the job's later tokens. */
  interface Guesser {
    /** Returns, for up to some next tokens, the chance that it guesses each and all before it. */
    double[] chances(int most);

    /** Guesses the first of the tokens whose chances it has just given; perhaps fewer. */
    int[] guess(int count);

    default void close() {}
  }

  Guesser open(Job job);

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
