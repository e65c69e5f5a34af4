package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntSupplier;

/**
 * Places a decode step's buffers in the memory that blocks exchange values through. Buffers of one
 * width take turns at a place, so that few lines of the L2 cache serve the whole step. A place is
 * free once the values that a step has received prove that every block is done with it.
 */
final class Channels {
  private static final class Place {
    final int start;
    final int width;
    final List<Value> users = new ArrayList<>();
    int writes;
    int lastStep;

    Place(int start, int width) {
      this.start = start;
      this.width = width;
    }
  }

  /**
   * What a step wrote to one buffer.
   *
   * @param provenByAny the values that are whole once any of this one is there
   * @param provenByAll those that are once all of it is, itself among them
   */
  private record Value(int number, BitSet provenByAny, BitSet provenByAll) {}

  private final int rows;
  private final Map<Buffer, Integer> lastUses;
  private final Map<Buffer, Place> homes = new HashMap<>();
  private final Map<Buffer, Value> latest = new HashMap<>();
  private final List<Place> places = new ArrayList<>();
  private List<Value> outputs = List.of();
  private BitSet whole = new BitSet();
  private int values;
  private int floats;
  private int step;

  Channels(Program program, int rows) {
    this.rows = rows;
    lastUses = program.lastUses();
  }

  void enter(int index, Step entered) {
    step = index;
    whole = new BitSet();
    var behind = new BitSet();
    boolean readsWholeRows =
        entered instanceof Step.Linear
            || entered instanceof Step.Experts
            || entered instanceof Step.Normalise;
    List<Buffer> written = entered.writes();
    for (Buffer buffer : entered.buffers()) {
      Value input = latest.get(buffer);
      if (input == null) continue;
      // What is only added to is not waited for, and an elementwise step may use a part of its
      // factors.
      boolean awaited = !(entered instanceof Step.Linear && written.contains(buffer));
      boolean partly =
          entered instanceof Step.Elementwise elementwise
              && elementwise.input().equals(buffer)
              && buffer.width() > elementwise.output().width();
      if (awaited) whole.or(readsWholeRows ? input.provenByAll : input.provenByAny);
      if (awaited) behind.or(partly ? input.provenByAny : input.provenByAll);
    }
    note(written, behind);
  }

  /** Starts the phase that receives one of the program's inputs, before any step. */
  void enterInput(Buffer input) {
    note(List.of(input), new BitSet());
  }

  private void note(List<Buffer> written, BitSet behind) {
    outputs = new ArrayList<>();
    for (Buffer buffer : written) {
      var value = new Value(values++, whole, (BitSet) behind.clone());
      value.provenByAll.set(value.number);
      latest.put(buffer, value);
      outputs.add(value);
    }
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
    place.users.addAll(outputs);
    int which = place.writes;
    return () -> place.start << 4 | (place.writes & 3) << 2 | which & 3;
  }

  boolean diesInNextStep(Buffer buffer) {
    return lastUses.getOrDefault(buffer, step) == step + 1;
  }

  long bytes() {
    return 4L * floats;
  }

  private Place vacantPlace(Buffer buffer) {
    for (Place place : places) {
      if (place.width == buffer.width()
          && place.lastStep < step
          && place.users.stream().allMatch(user -> whole.get(user.number))) {
        place.users.clear();
        return place;
      }
    }
    places.add(new Place(floats, buffer.width()));
    floats += rows * Buffer.padded(buffer.width());
    return places.getLast();
  }
}
