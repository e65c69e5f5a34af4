package dev.adder.cuda;

import dev.adder.backend.Batch;
import dev.adder.program.Heads;
import dev.adder.program.Rotary;
import dev.adder.program.Scoring;
import dev.adder.program.Step;
import org.jspecify.annotations.Nullable;

/** All that attention's kernels are compiled for. Most models have one kind, and Gemma has two. */
record HeadKind(
    int queries,
    int keys,
    int size,
    boolean normed,
    boolean valuesNormed,
    boolean sinks,
    Scoring scoring,
    @Nullable Rotary rotary) {
  private static final int SHORTEST_SPAN = 16;

  static HeadKind of(Step.Attention step) {
    Heads heads = step.heads();
    return new HeadKind(
        heads.queries(),
        heads.keys(),
        heads.size(),
        step.queryNorm() != null,
        step.valueNorm() != null,
        step.sinks() != null,
        heads.scoring(),
        step.rotary());
  }

  int padded() {
    return Math.ceilDiv(size, 64) * 64;
  }

  /** Returns how many query heads a block serves; of the widest, fewer fit its shared memory. */
  int setHeads() {
    return size > 256 ? 4 : 8;
  }

  int setQueries() {
    return Math.min(queries / keys, setHeads());
  }

  /** Returns the size of one warp's results for a set, as strips.cuh has them. */
  int partialBytes() {
    return 4 * setQueries() * (padded() + 4);
  }

  int sets() {
    return keys * Math.ceilDiv(queries / keys, setHeads());
  }

  int flashRows() {
    return padded() <= 128 ? 128 : 64;
  }

  /** Returns how many positions the flash kernel takes at a time: a page, where that fits. */
  int flashSpan(int sharedBytes) {
    int span = Batch.PAGE;
    while (span > SHORTEST_SPAN && flashSharedBytes(span) > sharedBytes) span /= 2;
    return span;
  }

  int flashSharedBytes(int span) {
    return 2 * ((flashRows() + span) * (padded() + 8) + span * (flashOutputs() + 8));
  }

  /** Returns how many of a head's outputs a block of the flash kernel makes. */
  int flashOutputs() {
    return padded() % 192 == 0 ? 192 : Math.min(padded(), 256);
  }

  Sources declareIn(Sources source) {
    return source
        .constant("QUERY_HEADS", queries)
        .constant("KEY_HEADS", keys)
        .constant("HEAD_SIZE", size)
        .constant("SET_HEADS", setHeads())
        .constant("HEAD_NORMS", normed)
        .constant("VALUE_NORMS", valuesNormed)
        .constant("SINKS", sinks)
        .line(
            "constexpr float SCORE_CAP = "
                + scoring.cap()
                + ", SCORE_GROWTH = "
                + scoring.growth()
                + ";")
        .constant("SCORE_PERIOD", scoring.period())
        .constant("ROTARY_PAIRS", rotary == null ? 0 : rotary.pairs())
        .constant("ROTARY_INTERLEAVED", rotary != null && rotary.interleaved())
        .constant("ROTARY_AXES", rotary != null && rotary.hasAxes());
  }
}
