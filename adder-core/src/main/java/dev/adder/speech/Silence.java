package dev.adder.speech;

import java.util.BitSet;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** Finds sound that cannot be speech, for which Whisper would make some up, and be sure of it. */
final class Silence {
  private static final int SYLLABLE = Sound.RATE / 10;
  // About the power of a 16-bit sample's last bit.
  private static final double FAINTEST = 2e-9;
  private static final double LEAST_SWING = 2;

  private static final int LONG_PAUSE = 4 * Sound.RATE;
  private static final int MARGIN = Sound.RATE / 2;

  private final int count;
  private final BitSet loud;

  Silence(float[] samples, int count) {
    this.count = count;
    loud = loudParts(samples, count);
  }

  /**
   * Returns how many of the first samples to skip. Whisper would put the first words after them at
   * their start.
   */
  int leading() {
    if (loud.isEmpty()) return count;
    int quiet = loud.nextSetBit(0) * SYLLABLE;
    return quiet < LONG_PAUSE ? 0 : quiet - MARGIN;
  }

  /**
   * Returns how many samples there are up to a long pause after which the sound goes on, or else
   * all.
   */
  int untilPause() {
    for (int from = loud.nextClearBit(0), to = loud.nextSetBit(from);
        to >= 0;
        from = loud.nextClearBit(to), to = loud.nextSetBit(from)) {
      if ((to - from) * SYLLABLE >= LONG_PAUSE + MARGIN) return from * SYLLABLE + MARGIN;
    }
    return count;
  }

  // Silence, hiss and hum stay within 3 dB of their quietest tenth.
  private static BitSet loudParts(float[] samples, int count) {
    double[] powers =
        IntStream.range(0, (count - 1) / SYLLABLE)
            .mapToDouble(part -> power(samples, part * SYLLABLE))
            .toArray();
    double floor = DoubleStream.of(powers).sorted().skip(powers.length / 10).findFirst().orElse(0);
    var loud = new BitSet();
    for (int part = 0; part < powers.length; part++)
      loud.set(part, powers[part] >= Math.max(FAINTEST, LEAST_SWING * floor));
    return loud;
  }

  // Differences of samples leave out any rumble.
  private static double power(float[] samples, int from) {
    double sum = 0;
    for (int i = from; i < from + SYLLABLE; i++)
      sum += (samples[i + 1] - samples[i]) * (samples[i + 1] - samples[i]);
    return sum / SYLLABLE;
  }
}
