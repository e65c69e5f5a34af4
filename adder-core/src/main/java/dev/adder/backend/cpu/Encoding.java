package dev.adder.backend.cpu;

/** The forms of a matrix product's input, as inputs.h lays them out. */
enum Encoding {
  F32(4, 128),
  BF16(8, 64),
  INT8(16, 48),
  /** What INT8 rounds away. */
  INT8_REST(16, 48);

  // So many groups make a tile of 16 KB of weights.
  private final int chunkGroups;
  private final int groupBytes;

  Encoding(int chunkGroups, int groupBytes) {
    this.chunkGroups = chunkGroups;
    this.groupBytes = groupBytes;
  }

  @SuppressWarnings("EnumOrdinal")
  int code() {
    return ordinal();
  }

  int chunkColumns() {
    return chunkGroups * Panels.GROUP;
  }

  long bytes(int columns, int tokens) {
    return (long) Math.ceilDiv(columns, chunkColumns()) * chunkGroups * groupBytes * tokens;
  }
}
