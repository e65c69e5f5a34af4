package dev.adder.backend.cpu;

import static dev.adder.backend.cpu.Allocations.ALL;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.adder.program.Activation;

/** Java versions of the lighter kernels that {@link Kernels} describes. */
final class PlainKernels {
  private PlainKernels() {}

  static void elementwise(long input, int step, long out, int width, boolean adds, float scale) {
    for (int i = 0; i < width; i++) {
      float x = get(input, i * step);
      set(out, i, (adds ? get(out, i) + x : get(out, i) * x) * scale);
    }
  }

  static void convolve(
      long input,
      long taps,
      long earlier,
      long state,
      int length,
      int stride,
      int width,
      Activation activation,
      long out) {
    for (int i = 0; i < width; i++) {
      float sum = get(taps, length * stride + i);
      for (int tap = 0; tap < length; tap++) {
        float x =
            tap == length - 1 ? get(input, i) : earlier == 0 ? 0 : get(earlier, tap * stride + i);
        sum += get(taps, tap * stride + i) * x;
        if (tap > 0) set(state, (tap - 1) * stride + i, x);
      }
      set(out, i, activation.apply(sum));
    }
  }

  static void deltaRule(
      long earlier,
      long state,
      int size,
      long query,
      long key,
      long value,
      float decay,
      float strength,
      long out) {
    if (earlier == 0) ALL.asSlice(state, 4L * size * size).fill((byte) 0);
    long from = earlier == 0 ? state : earlier;
    for (int v = 0; v < size; v++) {
      float known = 0;
      for (int k = 0; k < size; k++) known += get(from, k * size + v) * get(key, k);
      float change = (get(value, v) - known * decay) * strength;
      float sum = 0;
      for (int k = 0; k < size; k++) {
        float cell = get(from, k * size + v) * decay + change * get(key, k);
        set(state, k * size + v, cell);
        sum += cell * get(query, k);
      }
      set(out, v, sum);
    }
  }

  static void scan(
      long earlier,
      long state,
      int size,
      int width,
      long query,
      long key,
      long value,
      Kernels.Scan factors,
      long out) {
    for (int v = 0; v < width; v++) {
      float change = get(value, v) * factors.time();
      float sum = get(value, v) * factors.skip();
      for (int k = 0; k < size; k++) {
        float cell =
            (earlier == 0 ? 0 : get(earlier, k * width + v)) * factors.decay()
                + change * get(key, k);
        set(state, k * width + v, cell);
        sum += cell * get(query, k);
      }
      set(out, v, sum);
    }
  }

  static void dotRows(long rows, int count, int stride, long input, int columns, long out) {
    for (int row = 0; row < count; row++) {
      float sum = 0;
      for (int i = 0; i < columns; i++) sum += get(rows, row * stride + i) * get(input, i);
      set(out, row, sum);
    }
  }

  static void addRows(long rows, int count, int stride, long weights, int width, long out) {
    for (int row = 0; row < count; row++) {
      float weight = get(weights, row);
      for (int i = 0; i < width; i++)
        set(out, i, get(out, i) + weight * get(rows, row * stride + i));
    }
  }

  static float get(long array, int index) {
    return ALL.get(JAVA_FLOAT_UNALIGNED, array + 4L * index);
  }

  static void set(long array, int index, float value) {
    ALL.set(JAVA_FLOAT_UNALIGNED, array + 4L * index, value);
  }
}
