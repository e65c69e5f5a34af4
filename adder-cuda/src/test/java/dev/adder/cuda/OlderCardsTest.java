package dev.adder.cuda;

import dev.adder.backend.Backend;

/** The same suite as cards before Hopper run it, without cuBLASLt, and relaying all it can. */
class OlderCardsTest extends CudaBackendTest {
  @Override
  protected Backend backend() {
    Tuning usual = Tuning.fromProperties();
    return new CudaBackend(
        new Tuning(usual.packetBytes(), usual.bytesInFlight(), 0, true, false, false, true));
  }
}
