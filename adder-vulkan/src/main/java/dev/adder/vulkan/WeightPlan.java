package dev.adder.vulkan;

import static java.util.Objects.requireNonNull;

import dev.adder.Status;
import dev.adder.backend.ExpertStacks;
import dev.adder.backend.Struct;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Where a program's matrices lie in slabs, none larger than a kernel can be given. */
final class WeightPlan {
  private static final long SLAB_BYTES = 1 << 30;
  // A multiple of the panels that any workgroup takes.
  private static final int PANELS_TOGETHER = 16;

  /** Some panels of a stack. */
  record Piece(int slab, long at, int firstPanel, int panels) {
    Struct.Value value(Fused.Stack stack) {
      return Abi.MATRIX.create().set("at", at).set("units", stack.units()).set("panels", panels);
    }
  }

  private final Map<Fused.Stack, List<Piece>> pieces = new LinkedHashMap<>();
  private final Map<Buffer, ExpertStacks> experts = new HashMap<>();
  private final List<Long> slabs = new ArrayList<>();

  WeightPlan(Program program, long range) {
    for (Step step : program.steps()) {
      for (Fused fused : Fused.of(step))
        fused
            .stacks()
            .forEach(
                stack ->
                    pieces.computeIfAbsent(stack, _ -> place(stack, Math.min(range, SLAB_BYTES))));
    }
    for (Step.Experts mixed : program.stepsOf(Step.Experts.class)) {
      experts.put(mixed.scores(), ExpertStacks.of(mixed.mixture()));
      Fused.Stack.of(experts(mixed), mixed.mixture().experts().size())
          .forEach(stack -> pieces.put(stack, place(stack, Math.min(range, SLAB_BYTES))));
    }
  }

  static boolean hasRoomForRows(Tensor matrix, long range) {
    return (long) PANELS_TOGETHER * Packing.PANEL * matrix.rowBytes()
        <= Math.min(range, SLAB_BYTES);
  }

  ExpertStacks experts(Step.Experts step) {
    return requireNonNull(experts.get(step.scores()));
  }

  Set<Fused.Stack> stacks() {
    return pieces.keySet();
  }

  List<Piece> pieces(Fused.Stack stack) {
    return requireNonNull(pieces.get(stack));
  }

  /** Returns each slab's size. */
  List<Long> slabs() {
    return slabs;
  }

  long bytes() {
    return slabs.stream().mapToLong(Long::longValue).sum();
  }

  private List<Piece> place(Fused.Stack stack, long slabBytes) {
    long panelBytes = Packing.of(stack.format()).panelBytes(stack.units());
    int together = stack.experts() > 0 ? stack.expertPanels() : PANELS_TOGETHER;
    int most = (int) Math.min(Traits.MOST_GROUPS, slabBytes / panelBytes) / together * together;
    if (most == 0)
      throw Status.UNSUPPORTED.error(
          "The rows of %s are too long for this GPU's buffers. Use --device cpu.",
          stack.matrices().getFirst().name());
    var all = new ArrayList<Piece>();
    for (int first = 0; first < stack.panels(); first += most) {
      int panels = Math.min(most, stack.panels() - first);
      long bytes = ArenaLayout.aligned(panels * panelBytes);
      if (slabs.isEmpty() || slabs.getLast() + bytes > slabBytes) slabs.add(0L);
      all.add(new Piece(slabs.size() - 1, slabs.getLast(), first, panels));
      slabs.set(slabs.size() - 1, slabs.getLast() + bytes);
    }
    return all;
  }
}
