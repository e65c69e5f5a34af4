package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntSupplier;

/**
 * Places a decode step's buffers in the memory that blocks exchange values through. Buffers of one
 * width take turns at a place, so that few lines of the L2 cache serve the whole step.
 */
final class Channels {
  private static final class Place {
    final int start;
    final int width;
    int writes;
    int lastStep;

    Place(int start, int width) {
      this.start = start;
      this.width = width;
    }
  }

  private final int rows;
  private final Map<Buffer, Integer> lastUses;
  private final Map<Buffer, Place> homes = new HashMap<>();
  private final List<Place> places = new ArrayList<>();
  private int floats;
  private int step;
  private int finishedBefore;

  Channels(Program program, int rows) {
    this.rows = rows;
    lastUses = program.lastUses();
  }

  /**
   * Moves on to a step. Once a block has a linear step's input, all have finished the steps before.
   */
  void enter(int index, Step entered) {
    step = index;
    if (entered instanceof Step.Linear) finishedBefore = index;
  }

  /** Returns the word for a new value of a buffer. It is known once every step has been entered. */
  IntSupplier write(Buffer buffer) {
    Place place = homes.computeIfAbsent(buffer, this::vacantPlace);
    place.lastStep = lastUses.getOrDefault(buffer, step);
    place.writes++;
    return read(buffer);
  }

  /** Returns the word for a buffer's latest value. */
  IntSupplier read(Buffer buffer) {
    Place place = requireNonNull(homes.get(buffer));
    int which = place.writes;
    return () -> place.start << 4 | (place.writes & 3) << 2 | which & 3;
  }

  long bytes() {
    return 4L * floats;
  }

  private Place vacantPlace(Buffer buffer) {
    for (Place place : places) {
      if (place.width == buffer.width() && place.lastStep < finishedBefore) return place;
    }
    places.add(new Place(floats, buffer.width()));
    floats += rows * Layout.stride(buffer.width());
    return places.getLast();
  }
}
