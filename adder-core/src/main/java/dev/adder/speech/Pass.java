package dev.adder.speech;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/**
 * Tokens that the decoder reads beside a window of sound. It has ended once all are read and none
 * was added.
 */
abstract class Pass {
  final List<Integer> tokens;

  Pass(List<Integer> first) {
    tokens = new ArrayList<>(first);
  }

  abstract boolean wantsLogits(int position);

  boolean wantsQueries() {
    return false;
  }

  /** Takes logits that it may change, and the queries of the heads that follow the sound's time. */
  abstract void take(int position, float[] logits, Supplier<float[][]> queries);
}
