package dev.adder.speech;

import dev.adder.Status;
import java.util.OptionalLong;

/** One channel of samples, which are read once and in order. */
public interface Sound extends AutoCloseable {
  int RATE = 16_000;

  /** Reads some samples, and returns how many. That is fewer only at the end. */
  int read(float[] into, int from, int count);

  /** Returns about how many there are, if that is known. */
  OptionalLong length();

  @Override
  default void close() {}

  static Sound of(float[] samples) {
    for (float sample : samples) {
      // Lossy codecs overshoot a little.
      if (!(Math.abs(sample) <= 8))
        throw Status.INVALID_ARGUMENT.error(
            "A sample is %s. Scale them all to lie from -1 to 1.", sample);
    }
    return new Sound() {
      private int done;

      @Override
      public int read(float[] into, int from, int count) {
        int some = Math.min(count, samples.length - done);
        System.arraycopy(samples, done, into, from, some);
        done += some;
        return some;
      }

      @Override
      public OptionalLong length() {
        return OptionalLong.of(samples.length);
      }
    };
  }
}
