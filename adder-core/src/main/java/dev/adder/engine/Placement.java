package dev.adder.engine;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Runner;
import dev.adder.io.Bisection;
import dev.adder.io.Sizes;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * Decides which device runs which of a program's steps. The last one gets the head, and so chooses
 * the token.
 */
public final class Placement {
  private static final int USUAL_CONTEXT = 4096;

  /** Some neighbouring steps, and where they run. */
  public record Segment(Program program, Backends.Target target) {}

  private final Program program;
  private final Settings settings;
  private final List<Backends.Target> targets;
  private final long[] rooms;
  // A segment with no attention would be too small to repay passing the stream on.
  private final int[] attentionsBefore;
  private final List<Integer> cuts;

  Placement(Program program, List<Backends.Target> targets, Settings settings) {
    this.program = program;
    this.targets = targets;
    this.settings = settings;
    rooms = rooms(targets, settings);
    attentionsBefore = new int[program.steps().size() + 1];
    for (int i = 0; i < program.steps().size(); i++)
      attentionsBefore[i + 1] =
          attentionsBefore[i] + (program.steps().get(i) instanceof Step.Attention ? 1 : 0);
    cuts = program.cuts().stream().filter(cut -> attentionsBefore[cut] > 0).toList();
  }

  /** Returns the bytes that each device has for a model. One that is named twice is shared. */
  static long[] rooms(List<Backends.Target> targets, Settings settings) {
    return targets.stream()
        .mapToLong(
            target ->
                Math.max(0, target.room(settings))
                    / targets.stream()
                        .filter(other -> other.device().name().equals(target.device().name()))
                        .count())
        .toArray();
  }

  /**
   * Loads a program on the devices that were named. If they are too small, spare ones help, and
   * then the CPU.
   */
  public static Runner load(
      Program program,
      List<Backends.Target> named,
      Supplier<List<Backends.Target>> spare,
      Settings settings) {
    AdderException refusal;
    try {
      return named.size() == 1
          ? named.getFirst().load(program, settings)
          : PipelineRunner.load(new Placement(program, named, settings).spread(), settings);
    } catch (AdderException e) {
      if (named.getLast().backend().isHost() || e.status() != Status.OUT_OF_MEMORY) throw e;
      refusal = e;
    }

    List<Segment> segments =
        new Placement(
                program, Stream.concat(spare.get().stream(), named.stream()).toList(), settings)
            .fill();
    if (segments.isEmpty()) throw refusal;
    settings.listener().notice(describe(named, segments));
    return PipelineRunner.load(segments, settings);
  }

  private static String describe(List<Backends.Target> named, List<Segment> segments) {
    return "The model does not fit on "
        + named.stream().map(target -> target.device().name()).collect(Collectors.joining(" and "))
        + ", so its layers are shared out: "
        + segments.stream()
            .map(
                segment ->
                    Sizes.megabytes(segment.program.weightBytes())
                        + " on "
                        + (segment.target.backend().isHost()
                            ? "the CPU"
                            : segment.target.device().name()))
            .collect(Collectors.joining(", then "))
        + ".";
  }

  /**
   * Shares the steps out in proportion to the devices' free memory, as far as the program can be
   * cut.
   */
  List<Segment> spread() {
    long[] bytesBefore = new long[attentionsBefore.length];
    for (int i = 0; i < program.steps().size(); i++)
      bytesBefore[i + 1] =
          bytesBefore[i] + program.steps().get(i).tensors().stream().mapToLong(Tensor::bytes).sum();
    var segments = new ArrayList<Segment>();
    int end = program.steps().size();
    for (int device = targets.size() - 1; end > 0; device--) {
      double share =
          (double) Arrays.stream(rooms, 0, device).sum()
              / Math.max(1, Arrays.stream(rooms, 0, device + 1).sum());
      double wanted = share * bytesBefore[end];
      int start =
          device == 0
              ? 0
              : cutsBefore(end).stream()
                  .min(Comparator.comparingDouble(cut -> Math.abs(bytesBefore[cut] - wanted)))
                  .orElse(0);
      segments.addFirst(new Segment(program.segment(start, end), targets.get(device)));
      end = start;
    }
    if (segments.size() < targets.size())
      settings
          .listener()
          .notice(
              "The model cannot be cut into so many parts, and leaves "
                  + targets.getFirst().device().name()
                  + " unused.");
    if (segments.size() > 1
        && IntStream.range(1, segments.size() + 1)
            .anyMatch(i -> !fits(segments.get(segments.size() - i).program, targets.size() - i))) {
      List<Segment> filled = fill();
      if (segments.getLast().target.backend().isHost()
          || filled.isEmpty()
          || !targets.contains(filled.getFirst().target))
        throw Status.OUT_OF_MEMORY.error(
            "The model does not fit in the %s that the devices have free. Lower --context, or add"
                + " --quality-lossy.",
            Sizes.megabytes(LongStream.of(rooms).sum()));
      return filled;
    }
    return segments;
  }

  /**
   * Gives each device, from the last, as many steps as it holds, and the CPU those that are left.
   */
  List<Segment> fill() {
    var segments = new ArrayList<Segment>();
    int end = program.steps().size();
    for (int device = targets.size() - 1; device >= 0 && end > 0; device--) {
      var starts = new ArrayList<>(cutsBefore(end));
      if (device < targets.size() - 1) starts.addFirst(0);
      int until = end;
      int own = device;
      int low =
          Bisection.first(0, starts.size(), i -> fits(program.segment(starts.get(i), until), own));
      if (low == starts.size()) continue;
      segments.addFirst(new Segment(program.segment(starts.get(low), end), targets.get(device)));
      end = starts.get(low);
    }
    if (end > 0 && !segments.isEmpty())
      segments.addFirst(
          new Segment(
              program.segment(0, end), Backends.choose(settings.withDevice("cpu")).getFirst()));
    return segments;
  }

  private List<Integer> cutsBefore(int end) {
    return cuts.stream().filter(cut -> attentionsBefore[cut] < attentionsBefore[end]).toList();
  }

  private boolean fits(Program segment, int device) {
    int context = settings.context().orElse(Math.min(program.maxPositions(), USUAL_CONTEXT));
    return targets.get(device).backend().footprint(segment, settings).bytes(context)
        <= rooms[device];
  }
}
