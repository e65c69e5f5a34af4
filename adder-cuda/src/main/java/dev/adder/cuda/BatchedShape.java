package dev.adder.cuda;

import java.util.Locale;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * What batched.cuh is compiled for.
 *
 * @param fewestTokens how many tokens a block multiplies even if it has fewer
 * @param tokens the most that it takes
 * @param fp8Inputs whether it multiplies only FP8, and rounds its inputs to that
 */
record BatchedShape(int fewestTokens, int tokens, boolean fp8Inputs, Gpu.Card card, Tuning tuning) {
  static final int ROWS = 128;
  static final int THREADS = 256;
  static final int MOST_TOKENS = 128;
  // Two blocks fit on Hopper, so that one unpacks while the other multiplies.
  private static final int HOPPER_BYTES = 113 << 10;
  private static final int OTHER_BYTES = 99 << 10;
  // Short launches start sooner with fewer copies under way.
  private static final int FEWEST_BYTES = 90 << 10;

  BatchedShape(int fewestTokens, int tokens, Gpu.Card card, Tuning tuning) {
    this(fewestTokens, tokens, false, card, tuning);
  }

  boolean hasWarpGroups() {
    return card.architecture() == 90 && !tuning.plainCopies();
  }

  int sharedBytes() {
    return tokens == 8 ? FEWEST_BYTES : hasWarpGroups() ? HOPPER_BYTES : OTHER_BYTES;
  }

  /** Returns how many blocks the card runs at once. */
  int places() {
    return card.multiprocessors() * (card.sharedBytes() < 2 * sharedBytes() ? 1 : 2);
  }

  Sources declareIn(Sources source) {
    return source
        .define("PLAIN_COPIES", tuning.plainCopies())
        .define("FP8_INPUTS", fp8Inputs)
        .constant("BLOCK_TOKENS", tokens)
        .constant("FEWEST_EIGHTS", fewestTokens / 8)
        .constant("SHARED_BYTES", sharedBytes());
  }

  /** Returns "widths.cuh", which has warp_groups.cuh's instruction for every eight tokens. */
  static String widths() {
    return IntStream.rangeClosed(1, MOST_TOKENS / 8)
        .mapToObj(BatchedShape::instruction)
        .collect(Collectors.joining());
  }

  private static String instruction(int eights) {
    int sums = 4 * eights;
    return String.format(
        Locale.ROOT,
"""
template <> INLINE void start_product<%d>(uint4& w, uint64_t inputs, float (*sums)[4]) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n%d" OPERANDS " {%s}, {%s}, %%%d, 1, 1, 1" UNTRANSPOSED ";"
      : %s : "r"(w.x), "r"(w.y), "r"(w.z), "r"(w.w), "l"(inputs));
}
""",
        eights,
        8 * eights,
        listed(0, sums, i -> "%" + i),
        listed(sums, sums + 4, i -> "%" + i),
        sums + 4,
        listed(0, sums, i -> "\"+f\"(sums[" + i / 4 + "][" + i % 4 + "])"));
  }

  private static String listed(int from, int end, IntFunction<String> item) {
    return IntStream.range(from, end).mapToObj(item).collect(Collectors.joining(","));
  }
}
