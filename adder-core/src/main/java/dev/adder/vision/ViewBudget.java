package dev.adder.vision;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.HostMemory;
import dev.adder.backend.MemoryBudget;
import dev.adder.engine.Backends;
import dev.adder.io.Sizes;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import java.util.function.IntPredicate;
import java.util.function.IntToLongFunction;
import java.util.stream.Stream;

/** The memory guard of a reconstruction. */
record ViewBudget(Program program, Backends.Target target, Settings settings) {
  /** Throws, with the number that fits, unless the device and the host have room for some views. */
  void check(int views, MemoryBudget device) {
    boolean onHost = target.backend().isHost();
    long each =
        4
            * Stream.concat(program.inputRows().stream(), program.outputRows().stream())
                .mapToLong(Buffer::size)
                .sum();
    IntToLongFunction needed =
        count ->
            target.backend().footprint(program.withMaxPositions(count), settings).fixedBytes()
                + (onHost ? count * each : 0);
    // Java allows as much outside its heap as in it.
    long hostRoom =
        Math.min(
            Runtime.getRuntime().maxMemory() / 10 * 9,
            onHost ? Long.MAX_VALUE : HostMemory.now().budget(Settings.defaults()).room());
    IntPredicate fits =
        count -> needed.applyAsLong(count) <= device.room() && count * each <= hostRoom;
    if (fits.test(views)) return;
    int most = 0;
    for (int step = Integer.highestOneBit(views); step > 0; step /= 2) {
      if (fits.test(most + step)) most += step;
    }
    boolean deviceIsShort = needed.applyAsLong(most + 1) > device.room();
    throw Status.OUT_OF_MEMORY.error(
        "%,d views need %s of %s, but %s may be used, in which %,d fit. Give fewer, lower --size,"
            + " or %s.",
        views,
        Sizes.megabytes(deviceIsShort ? needed.applyAsLong(views) : views * each),
        deviceIsShort ? device.memory() : "Java's memory",
        Sizes.megabytes(Math.max(0, deviceIsShort ? device.room() : hostRoom)),
        most,
        deviceIsShort ? "see --max-memory and --reserve-memory" : "raise -Xmx in JAVA_OPTS");
  }
}
