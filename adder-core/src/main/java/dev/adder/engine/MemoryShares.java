package dev.adder.engine;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Footprint;
import dev.adder.backend.MemoryBudget;
import dev.adder.program.Program;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Shares a device's memory between a model and its draft head. Pages are taken only as they are
 * used, so each program would otherwise count on all that is free.
 */
final class MemoryShares {
  private static final long MEGABYTE = 1 << 20;

  private MemoryShares() {}

  /** Returns the settings to load each of some programs with. The model is the first. */
  static List<Settings> of(
      List<Program> programs, List<Backends.Target> targets, Settings settings) {
    Backends.Target target = targets.getLast();
    List<Footprint> footprints =
        programs.stream().map(program -> target.backend().footprint(program, settings)).toList();
    int longest = programs.getFirst().maxPositions();
    int shortest = MemoryBudget.shortestContext(programs.getFirst(), settings);
    long[] megabytes =
        footprints.stream()
            .mapToLong(each -> Math.ceilDiv(each.bytes(shortest), MEGABYTE))
            .toArray();
    long spare = target.room(settings) / MEGABYTE - LongStream.of(megabytes).sum();
    if (targets.size() > 1 || spare < 0)
      return sharedOut(programs.size(), Arrays.stream(megabytes).skip(1).sum(), settings);
    // A program without pages wants as much for its rows as the head's layer does.
    double[] weights =
        footprints.stream()
            .map(each -> each.pageBytes() > 0 ? each : footprints.getLast())
            .mapToDouble(each -> 1.0 + each.bytes(longest) - each.fixedBytes())
            .toArray();
    double all = DoubleStream.of(weights).sum();
    return IntStream.range(0, programs.size())
        .mapToObj(i -> settings.withMaxMemoryMb(megabytes[i] + (long) (spare * weights[i] / all)))
        .toList();
  }

  // The model goes on to other devices, and takes what the head has left of this one.
  private static List<Settings> sharedOut(int programs, long headMegabytes, Settings settings) {
    var shares = new ArrayList<>(Collections.nCopies(programs, settings));
    if (settings.maxMemoryMb().isEmpty()) return shares;
    long left = settings.maxMemoryMb().getAsLong() - headMegabytes;
    if (left < 1)
      throw Status.OUT_OF_MEMORY.error(
          "The model and its draft head need more than --max-memory allows. Raise it, or use"
              + " --draft ngram.");
    shares.set(0, settings.withMaxMemoryMb(left));
    return shares;
  }
}
