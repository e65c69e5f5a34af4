package dev.adder.vulkan;

import dev.adder.backend.Capacity;
import dev.adder.backend.Struct;
import dev.adder.program.Buffer;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The arena: a batch's description, the logits, the partial sums of attention or of a product, and
 * then the activations, placed by their lifetimes.
 */
final class ArenaLayout {
  /** Where the description starts. Nothing lies before it, so an offset of zero can mean "none". */
  static final long DESCRIPTION = 256;

  private static final MemoryPlan.Limits VIEWS = new MemoryPlan.Limits(8, 4);

  private record Column(Buffer whole, int first) {}

  private final Program program;
  private final Map<Buffer, Column> columns = new HashMap<>();
  private final MemoryPlan plan;
  private final long scratchBytes;
  private final long logits;
  private final long partials;
  private final long activations;

  ArenaLayout(Program program, Capacity capacity) {
    this.program = program;
    logits = DESCRIPTION + aligned(Description.bytes(program, capacity));
    partials = logits + aligned(4L * Buffer.padded(program.vocabulary()) * capacity.outputs());
    activations =
        partials
            + aligned(
                program.attentionsAndLikenesses().stream()
                    .mapToLong(
                        step -> Attentions.partialBytes(program, step.heads(), capacity.rows()))
                    .reduce(Splits.bytes(program, capacity.rows()), Math::max));
    plan =
        new MemoryPlan(
            program,
            capacity.rows(),
            program.uses(this::buffersOf).stream()
                .map(used -> used.stream().map(buffer -> columnOf(buffer).whole).toList())
                .toList(),
            buffer -> 4 * buffer.size(),
            VIEWS);
    scratchBytes = program.hasGrids() ? Grids.scratchBytes(program, plan) : 0;
  }

  static long aligned(long bytes) {
    return Math.ceilDiv(bytes, 256) * 256;
  }

  long bytes() {
    return scratch(2);
  }

  MemoryPlan plan() {
    return plan;
  }

  /** Returns where one of the two buffers is that steps over grids work through. */
  long scratch(int which) {
    return activations + plan.bytes() + which * scratchBytes;
  }

  long partials() {
    return partials;
  }

  long partialBytes() {
    return activations - partials;
  }

  /** Returns a buffer of a program of tokens, which has one chunk. */
  Rows rows(Buffer buffer) {
    return rows(buffer, plan.chunks().getFirst());
  }

  Rows rows(Buffer buffer, MemoryPlan.Chunk chunk) {
    if (program.isLogits(buffer)) return Rows.of(logits, buffer.width());
    Column column = columnOf(buffer);
    return new Rows(
            activations + plan.offset(column.whole, chunk),
            4 * column.whole.stride(),
            column.whole.width())
        .columns(column.first, buffer.width());
  }

  /** Returns a buffer as a kernel's job names it. */
  Struct.Value value(@Nullable Buffer buffer) {
    return (buffer == null ? Rows.NONE : rows(buffer)).value();
  }

  /** Returns room for a step's input once it is staged. */
  static Buffer staged(Step.Linear step) {
    return scratch(step.products().getFirst().output(), 1, step.input().width());
  }

  /** Returns room for a gate's and up's sums, side by side. */
  static Buffer apart(Fused fused) {
    return scratch(fused.first().output(), 2, 2 * fused.column(1));
  }

  static Buffer scratch(Buffer owner, int purpose, int width) {
    return new Buffer(-16 * owner.id() - purpose, width);
  }

  private Column columnOf(Buffer buffer) {
    return columns.getOrDefault(buffer, new Column(buffer, 0));
  }

  private List<Buffer> buffersOf(Step step) {
    var buffers = new ArrayList<>(step.buffers());
    if (step instanceof Step.Experts experts) buffers.addAll(Mixtures.Room.of(experts).all());
    if (step instanceof Step.Linear linear && !program.hasGrids()) {
      buffers.add(staged(linear));
      for (Fused fused : Fused.of(linear)) {
        int count = fused.products().size();
        if (fused.stacks().size() > 1) buffers.add(apart(fused));
        for (int i = 0; count > 1 && i < count; i++)
          columns.put(
              fused.products().get(i).output(),
              new Column(scratch(fused.first().output(), 3, fused.column(count)), fused.column(i)));
      }
    }
    return buffers;
  }
}
