package dev.adder.cuda;

import dev.adder.backend.Backend;

/**
 * The same suite as cards before Hopper run it, without cuBLASLt, relaying all it can, and cutting
 * phases into passes.
 */
class OlderCardsTest extends CudaBackendTest {
  @Override
  protected Backend backend() {
    Tuning usual = Tuning.fromProperties();
    return new CudaBackend(
        new Tuning(usual.packetBytes(), usual.bytesInFlight(), 0, 8192, true, false, false, true));
  }
}
