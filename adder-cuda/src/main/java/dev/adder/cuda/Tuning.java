package dev.adder.cuda;

/**
 * Choices that change speed and not results. Each is a system property under "adder.cuda.".
 *
 * @param packetBytes the size that copies of weights aim for
 * @param bytesInFlight how much each block asks of memory at once
 * @param relayedValues from what size a step's input is rounded once for all blocks
 * @param scratchBytes beyond how much shared memory a phase is cut into passes, even if more is
 *     free
 * @param plainCopies whether to do without Hopper's bulk copies and its large shared memory
 * @param stepwise whether to launch the megakernel once for each phase, for comparison
 * @param cublas whether to use cuBLASLt where it is installed
 * @param profiled whether the megakernel times its phases, which slows it; this one is
 *     "adder.profile"
 */
record Tuning(
    int packetBytes,
    int bytesInFlight,
    int relayedValues,
    int scratchBytes,
    boolean plainCopies,
    boolean stepwise,
    boolean cublas,
    boolean profiled) {
  private static final int SMALL_CARD_SHARED_BYTES = 99 << 10;

  static Tuning fromProperties() {
    return new Tuning(
        Integer.getInteger("adder.cuda.packetBytes", 4096),
        Integer.getInteger("adder.cuda.bytesInFlight", 32_768),
        Integer.getInteger("adder.cuda.relayedValues", 12_288),
        Integer.getInteger("adder.cuda.scratchBytes", Integer.MAX_VALUE),
        Boolean.getBoolean("adder.cuda.plainCopies"),
        Boolean.getBoolean("adder.cuda.stepwise"),
        !Boolean.getBoolean("adder.cuda.noCublas"),
        Boolean.getBoolean("adder.profile"));
  }

  /** Returns the shared memory that a block may use. */
  int sharedBytes(Gpu.Card card) {
    return plainCopies ? Math.min(card.sharedBytes(), SMALL_CARD_SHARED_BYTES) : card.sharedBytes();
  }
}
