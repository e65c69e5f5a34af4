package dev.adder.backend;

import dev.adder.Settings;
import dev.adder.program.Program;
import java.util.List;

/** A way to run programs. Those outside the core are found by {@link ServiceLoader}. */
public interface Backend {
  /** Returns what its devices' names start with. */
  String name();

  /** Lists its devices, best first, the unusable ones too. There is always at least one. */
  List<Device> devices();

  /** Says whether it can keep keys and values in 8 bits. */
  default boolean quantisesCache() {
    return false;
  }

  /** Plans memory, checks it against the guards, and takes the program's weights. */
  Runner load(Program program, Device device, Settings settings);
}
