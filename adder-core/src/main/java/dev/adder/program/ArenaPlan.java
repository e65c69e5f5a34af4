package dev.adder.program;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToLongFunction;

/** Places buffers in one arena, where those that are never alive together overlap. */
final class ArenaPlan {
  private record Placed(long start, long end, int lastStep) {}

  private final Map<Buffer, Long> offsets = new HashMap<>();
  private long size;

  /** Takes the buffers that each of some steps uses, and the room that each takes. */
  ArenaPlan(List<List<Buffer>> steps, ToLongFunction<Buffer> room) {
    Map<Buffer, Integer> lastUse = lastUses(steps);
    var alive = new ArrayList<Placed>();
    for (int i = 0; i < steps.size(); i++) {
      int now = i;
      alive.removeIf(placed -> placed.lastStep < now);
      for (Buffer buffer : steps.get(i))
        offsets.computeIfAbsent(
            buffer, _ -> place(alive, room.applyAsLong(buffer), lastUse.getOrDefault(buffer, now)));
    }
  }

  /** Returns the last of some steps that uses each buffer. */
  static Map<Buffer, Integer> lastUses(List<List<Buffer>> steps) {
    var lastUses = new HashMap<Buffer, Integer>();
    for (int i = 0; i < steps.size(); i++) {
      for (Buffer buffer : steps.get(i)) lastUses.put(buffer, i);
    }
    return lastUses;
  }

  // Takes the first gap that fits; the list stays in order of address.
  private long place(List<Placed> alive, long length, int lastStep) {
    long start = 0;
    int index = 0;
    while (index < alive.size() && alive.get(index).start - start < length)
      start = alive.get(index++).end;
    alive.add(index, new Placed(start, start + length, lastStep));
    size = Math.max(size, start + length);
    return start;
  }

  long offset(Buffer buffer) {
    return requireNonNull(offsets.get(buffer));
  }

  long size() {
    return size;
  }
}
