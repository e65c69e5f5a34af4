package dev.adder.backend;

import dev.adder.program.Buffer;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Step;
import java.util.function.ToLongFunction;

/**
 * Some of a batch's views, and the addresses of a step's input and output for the first of them.
 */
public record Views(int first, int count, long input, long output) {
  public static Views of(Step step, MemoryPlan.Chunk chunk, ToLongFunction<Buffer> address) {
    return new Views(
        chunk.first(),
        chunk.count(),
        address.applyAsLong(step.reads().getFirst()),
        address.applyAsLong(step.writes().getFirst()));
  }
}
