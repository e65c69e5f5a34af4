package dev.adder.vulkan;

import dev.adder.Settings;
import dev.adder.backend.Deadline;
import java.util.ArrayList;
import java.util.List;

/** Measures how fast a device reads some buffers. */
final class Bandwidth {
  private static final long PROBE_BYTES = 512 << 20;
  private static final int PASSES = 4;

  private Bandwidth() {}

  /** Returns the bytes a second, from a buffer of its own. */
  static double of(Card card, Settings settings) {
    long bytes =
        Math.min(
                Math.min(PROBE_BYTES, card.traits().range()),
                new Heaps(card).budget(settings).room())
            & -256;
    if (bytes <= 0) return 0;
    Gpu gpu = Shutdown.open(card);
    try {
      Gpu.Storage small = gpu.allocate(256);
      var recorder = new Recorder(gpu, new Pipelines(gpu, small, small));
      return of(
          List.of(gpu.allocate(bytes)),
          recorder,
          new Submitter(gpu, recorder, Submitter.grace(settings)),
          new Deadline(settings.timeout()));
    } finally {
      Shutdown.close(gpu);
    }
  }

  static double of(
      List<Gpu.Storage> buffers, Recorder recorder, Submitter submitter, Deadline deadline) {
    var commands = new ArrayList<Command>();
    for (int pass = 0; pass < PASSES; pass++) {
      commands.add(new Command.Barrier("read"));
      for (Gpu.Storage buffer : buffers)
        commands.add(
            new Command.Dispatch(
                new Command.Kernel("read", List.of()),
                buffer,
                Abi.READ.create().set("pieces", buffer.bytes() / 16),
                (int) Math.ceilDiv(buffer.bytes(), 16 * 16 * 128),
                1,
                1,
                buffer.bytes()));
    }
    Recorder.Recording recording = recorder.record(commands, 4L << 30);
    try {
      long shortest = Long.MAX_VALUE;
      for (int round = 0; round < 3; round++) {
        long began = System.nanoTime();
        deadline.start();
        submitter.run(
            recording,
            () -> {
              if (deadline.hasPassed()) throw deadline.missed();
            });
        shortest = Math.min(shortest, System.nanoTime() - began);
      }
      return 1e9 * PASSES * buffers.stream().mapToLong(Gpu.Storage::bytes).sum() / shortest;
    } finally {
      recorder.free(recording);
    }
  }
}
