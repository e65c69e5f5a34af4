package dev.adder.speech;

import java.util.Arrays;

/** Whisper's input: the log of the power in bands of Slaney's mel scale, for 25 ms every 10 ms. */
final class Spectrogram {
  static final int HOP = 160;

  private static final int WINDOW = 400;
  private static final int HALF = WINDOW / 2;
  private static final int BINS = HALF + 1;
  private static final float DECADES_KEPT = 8;

  // Hann's window times each sinusoid, by the distance from the frame's middle, about which they
  // are even and odd.
  private final float[][] cosines = new float[HALF][BINS];
  private final float[][] sines = new float[HALF][BINS];
  private final int[] firstBins;
  private final float[][] filters;

  Spectrogram(int bands) {
    for (int distance = 0; distance < HALF; distance++) {
      double hann = (0.5 + 0.5 * Math.cos(Math.PI * distance / HALF)) / (distance == 0 ? 2 : 1);
      for (int bin = 0; bin < BINS; bin++) {
        cosines[distance][bin] = (float) (hann * Math.cos(Math.PI * distance * bin / HALF));
        sines[distance][bin] = (float) (hann * Math.sin(Math.PI * distance * bin / HALF));
      }
    }
    firstBins = new int[bands];
    filters = new float[bands][];
    double step = (15 + 27 * Math.log(Sound.RATE / 2000.0) / Math.log(6.4)) / (bands + 1);
    double binHertz = (double) Sound.RATE / WINDOW;
    for (int band = 0; band < bands; band++) {
      double low = hertz(band * step);
      double middle = hertz((band + 1) * step);
      double high = hertz((band + 2) * step);
      firstBins[band] = (int) (low / binHertz);
      filters[band] = new float[Math.min(BINS, (int) (high / binHertz) + 1) - firstBins[band]];
      for (int i = 0; i < filters[band].length; i++) {
        double at = (firstBins[band] + i) * binHertz;
        filters[band][i] =
            (float)
                (Math.max(0, Math.min((at - low) / (middle - low), (high - at) / (high - middle)))
                    * 2
                    / (high - low));
      }
    }
  }

  int bands() {
    return filters.length;
  }

  /**
   * Returns the bands of one frame after another, given samples that are zero from some count on.
   */
  float[] of(float[] samples, int count) {
    int frames = samples.length / HOP;
    float[] all = new float[frames * bands()];
    float[] real = new float[BINS];
    float[] imaginary = new float[BINS];
    for (int frame = 0; frame < frames && frame * HOP - HALF < count; frame++) {
      Arrays.fill(real, 0);
      Arrays.fill(imaginary, 0);
      for (int distance = 0; distance < HALF; distance++) {
        int later = frame * HOP + distance;
        float before = samples[Math.abs(frame * HOP - distance)];
        float after = samples[Math.min(later, 2 * (samples.length - 1) - later)];
        add(real, after + before, cosines[distance]);
        add(imaginary, after - before, sines[distance]);
      }
      for (int band = 0; band < bands(); band++) {
        float power = 0;
        for (int i = 0, bin = firstBins[band]; i < filters[band].length; i++, bin++)
          power += filters[band][i] * (real[bin] * real[bin] + imaginary[bin] * imaginary[bin]);
        all[frame * bands() + band] = power;
      }
    }
    float loudest = Float.NEGATIVE_INFINITY;
    for (int i = 0; i < all.length; i++) {
      all[i] = (float) Math.log10(Math.max(all[i], 1e-10));
      loudest = Math.max(loudest, all[i]);
    }
    for (int i = 0; i < all.length; i++)
      all[i] = (Math.max(all[i], loudest - DECADES_KEPT) + 4) / 4;
    return all;
  }

  private static void add(float[] sums, float factor, float[] terms) {
    for (int i = 0; i < BINS; i++) sums[i] += factor * terms[i];
  }

  private static double hertz(double mel) {
    return mel < 15 ? 200 * mel / 3 : 1000 * Math.pow(6.4, (mel - 15) / 27);
  }
}
