package dev.adder.backend.cpu;

import dev.adder.tensor.Tensor;

/** Where a runner gets its packed weights. */
interface PanelStore {
  /** Gives a thread a panel, which lasts until it asks for another. */
  interface Panel {
    long address(int thread, int panel);
  }

  Panel panels(Tensor matrix);
}
