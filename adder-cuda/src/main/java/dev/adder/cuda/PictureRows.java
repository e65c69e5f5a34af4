package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.adder.backend.Batch;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Gives the device what a batch says of pictures: its rows' values, and their places. */
final class PictureRows {
  private final Gpu gpu;
  private final MemorySegment staging;
  private final long places;

  PictureRows(Gpu gpu, Program program, int capacity) {
    this.gpu = gpu;
    boolean needsPlaces =
        program.block() > 0 || program.rotaries().stream().anyMatch(Rotary::hasAxes);
    staging = Arena.ofAuto().allocate(JAVA_INT, needsPlaces ? 4L * capacity : 0);
    places = needsPlaces ? gpu.allocate(staging.byteSize()) : 0;
  }

  /** Returns the field of that name in {@link Abi#ATTENDING}, or zero if no kernel reads it. */
  long places() {
    return places;
  }

  void uploadPlaces(Batch batch) {
    if (places == 0) return;
    for (int row = 0; row < batch.rows(); row++) {
      for (int axis = 0; axis < 3; axis++)
        staging.setAtIndex(JAVA_INT, 4L * row + axis, batch.coordinate(row, axis));
      staging.setAtIndex(
          JAVA_INT, 4L * row + 3, Math.max(0, batch.pictureEnd(row) - 1 - batch.position(row)));
    }
    gpu.upload(places, staging.asSlice(0, 16L * batch.rows()));
  }

  /**
   * Runs a step on the host, which is quick beside the tower. Its output is at an address, in FP32.
   */
  void inject(Step.Inject step, Batch batch, long address) {
    Buffer output = step.output();
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment all = arena.allocate(JAVA_FLOAT, output.size() * batch.rows());
      gpu.download(all, address);
      for (int row = 0; row < batch.rows(); row++) {
        float[] given = batch.pictureValues(row);
        MemorySegment own = output.slice(all, row, 1);
        for (int i = 0; given != null && i < output.width(); i++)
          own.setAtIndex(
              JAVA_FLOAT,
              i,
              (step.adds() ? own.getAtIndex(JAVA_FLOAT, i) : 0) + given[step.from() + i]);
      }
      gpu.upload(address, all);
    }
  }
}
