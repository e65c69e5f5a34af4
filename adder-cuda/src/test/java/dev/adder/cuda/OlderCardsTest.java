package dev.adder.cuda;

import dev.adder.backend.Backend;

/** The same suite as cards before Hopper run it, and without cuBLASLt. */
class OlderCardsTest extends CudaBackendTest {
  @Override
  protected Backend backend() {
    Tuning usual = Tuning.fromProperties();
    return new CudaBackend(
        new Tuning(usual.packetBytes(), usual.bytesInFlight(), true, false, false, true));
  }
}
