package dev.adder.quantise;

import dev.adder.Settings;
import dev.adder.backend.Backend;
import dev.adder.backend.Batch;
import dev.adder.backend.Footprint;
import dev.adder.backend.MemoryBudget;
import dev.adder.program.Program;
import dev.adder.tensor.WeightFormat;
import java.util.Map;

/**
 * The memory that a rounded model must run in.
 *
 * @param room the bytes for weights, buffers, keys and values together
 */
public record Budget(Backend backend, long room, Settings settings) {
  private static final int USUAL_CONTEXT = 4096;

  /**
   * Returns the context that was asked for, or else a usual one that takes at most a quarter of the
   * room.
   */
  int context(Program program) {
    if (settings.context().isPresent())
      return Math.min(settings.context().getAsInt(), program.maxPositions());
    long pageBytes = footprint(program).pageBytes();
    int context = USUAL_CONTEXT;
    while (context > MemoryBudget.SHORTEST_DEFAULT_CONTEXT
        && context / Batch.PAGE * pageBytes > room / 4) context /= 2;
    return Math.min(context, program.maxPositions());
  }

  /**
   * Returns what a model needs in some formats; never less than its file, though a back end may
   * leave some of that on disk.
   */
  long needed(SourceModel model, Map<String, WeightFormat> formats, int context) {
    return Math.max(model.bytesIn(formats), footprint(model.programIn(formats)).bytes(context));
  }

  /** Returns about what a model needs for buffers, keys and values. */
  long besideWeights(SourceModel model) {
    return needed(model, Map.of(), context(model.program())) - model.bytesIn(Map.of());
  }

  private Footprint footprint(Program program) {
    return backend.footprint(program.withRoundedCache(Precision.cacheType(settings)), settings);
  }
}
