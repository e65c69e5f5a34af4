package dev.adder.backend.cpu;

import dev.adder.program.Buffer;
import org.jspecify.annotations.Nullable;

/** A buffer in the workspace; one that is absent has the address zero in every row. */
record BoundRows(long address, long rowBytes) {
  static BoundRows of(@Nullable Buffer buffer, Workspace workspace) {
    return buffer == null
        ? new BoundRows(0, 0)
        : new BoundRows(workspace.address(buffer), Workspace.rowBytes(buffer));
  }

  long at(int row, int column) {
    return address + row * rowBytes + 4L * column;
  }
}
