package dev.adder.backend;

import dev.adder.Settings;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.util.List;
import java.util.Optional;
import java.util.ServiceLoader;

/** A way to run programs. Those outside the core are found by {@link ServiceLoader}. */
public interface Backend {
  /** Returns what its devices' names start with. */
  String name();

  /** Lists its devices, best first, the unusable ones too. There is always at least one. */
  List<Device> devices();

  /** Says whether "auto" should look for its devices, where looking takes long. */
  default boolean mayHaveHardware() {
    return true;
  }

  /** Says whether programs run on the processor, in this process's own memory. */
  default boolean isHost() {
    return true;
  }

  /** Says why it cannot run one of a program's steps on a device, without loading anything. */
  default Optional<String> whyNot(Step step, Program program, Device device, Settings settings) {
    return Optional.empty();
  }

  /** Returns the least memory that a program needs, without touching a device. */
  Footprint footprint(Program program, Settings settings);

  /** Returns the guard that a load on the device would meet now. */
  MemoryBudget budget(Device device, Settings settings);

  /** Returns the bytes a second that the device reads, or zero if there is no telling. */
  default double bandwidth(Device device, Settings settings) {
    return 0;
  }

  /** Plans memory, checks it against the guards, and takes the program's weights. */
  Runner load(Program program, Device device, Settings settings);
}
