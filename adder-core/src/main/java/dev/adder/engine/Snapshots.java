package dev.adder.engine;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.adder.backend.Batch;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Set;
import java.util.TreeMap;
import java.util.zip.CRC32C;

/**
 * Writes a sequence's tokens, keys and values to a stream and reads them back, as docs/formats.md
 * describes.
 */
record Snapshots(Loaded device, String owner) {
  private static final String WITH_PICTURES = " with pictures";
  private static final String WINDOWED = " windowed";

  void write(Sequence sequence, DataOutputStream out) throws IOException {
    device.states().unpin();
    device.states().settle(sequence, device.pages(), 1);
    device.pages().settle(sequence);
    int pages = Math.ceilDiv(sequence.length(), Batch.PAGE);
    int firstWhole = pages;
    while (firstWhole > 0 && device.pages().windows().has(sequence.pages()[firstWhole - 1]))
      firstWhole--;
    var tokens = ByteBuffer.allocate(4 * sequence.length());
    tokens.asIntBuffer().put(sequence.tokens());
    out.writeUTF(
        owner
            + (sequence.pictures().isEmpty() ? "" : WITH_PICTURES)
            + (firstWhole == 0 ? "" : WINDOWED));
    if (!sequence.pictures().isEmpty()) writePictures(sequence, out);
    if (firstWhole > 0) writeChecked(ByteBuffer.allocate(4).putInt(firstWhole).array(), out);
    out.writeInt(sequence.length());
    writeChecked(tokens.array(), out);
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment page = arena.allocate(device.runner().pageBytes(), 64);
      for (int i = 0; i < pages; i++) {
        MemorySegment stored = i < firstWhole ? globalPart(page) : page;
        device.runner().readPage(sequence.pages()[i], stored);
        writeChecked(stored.toArray(JAVA_BYTE), out);
      }
      if (device.states().size() > 0) writeStates(sequence, arena, out);
    }
  }

  private MemorySegment globalPart(MemorySegment page) {
    return page.asSlice(0, page.byteSize() - device.runner().windowBytes());
  }

  private static void writePictures(Sequence sequence, DataOutputStream out) throws IOException {
    out.writeInt(sequence.pictures().size());
    for (var picture : sequence.pictures().entrySet()) {
      out.writeInt(picture.getKey());
      out.writeUTF(picture.getValue());
    }
  }

  // These need no checksum: one that is damaged matches no picture, and so is computed again.
  private static void readPictures(Sequence sequence, DataInputStream in) throws IOException {
    var pictures = new TreeMap<Integer, String>();
    for (int left = in.readInt(); left > 0; left--)
      pictures.put(Math.max(0, in.readInt()), in.readUTF());
    sequence.show(pictures);
  }

  private void writeStates(Sequence sequence, Arena arena, DataOutputStream out)
      throws IOException {
    MemorySegment bytes = arena.allocate(device.program().stateBytes(), 64);
    out.writeInt(sequence.states.size());
    for (var state : sequence.states.entrySet()) {
      device.runner().readState(state.getValue().slot, bytes);
      writeChecked(ByteBuffer.allocate(4).putInt(state.getKey()).array(), out);
      writeChecked(bytes.toArray(JAVA_BYTE), out);
    }
  }

  private void readStates(Sequence sequence, Arena arena, DataInputStream in) throws IOException {
    MemorySegment bytes = arena.allocate(device.program().stateBytes(), 64);
    for (int left = in.readInt(); left > 0; left--) {
      int length = ByteBuffer.wrap(readChecked(4, in)).getInt();
      if (length < 1 || length > sequence.length())
        throw new IOException("a state is of no position");
      bytes.copyFrom(MemorySegment.ofArray(readChecked((int) bytes.byteSize(), in)));
      device.states().unpin();
      device.runner().writeState(device.states().take(sequence, length), bytes);
    }
  }

  /**
   * Restores as much of an empty sequence as is sound, and was made by the same model on the same
   * kind of device.
   */
  void read(Sequence sequence, DataInputStream in) throws IOException {
    String maker = in.readUTF();
    String suffix = maker.endsWith(WINDOWED) ? WINDOWED : "";
    if (maker.equals(owner + WITH_PICTURES + suffix)) readPictures(sequence, in);
    else if (!maker.equals(owner + suffix)) return;
    int firstWhole = suffix.isEmpty() ? 0 : ByteBuffer.wrap(readChecked(4, in)).getInt();
    WindowPool windows = device.pages().windows();
    windows.unpin();
    int length = in.readInt();
    if (length < 0 || length > device.capacity().context()) return;
    int[] tokens = new int[length];
    ByteBuffer.wrap(readChecked(4 * length, in)).asIntBuffer().get(tokens);
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment page = arena.allocate(device.runner().pageBytes(), 64);
      for (int at = 0;
          at < length && device.pages().reserve(sequence, at + 1, Set.of());
          at += Batch.PAGE) {
        int index = at / Batch.PAGE;
        MemorySegment stored = index < firstWhole ? globalPart(page) : page;
        stored.copyFrom(MemorySegment.ofArray(readChecked((int) stored.byteSize(), in)));
        if (index >= firstWhole) windows.take(sequence.pages()[index]);
        device.runner().writePage(sequence.pages()[index], stored);
        sequence.extend(tokens, Math.min(length, at + Batch.PAGE));
        windows.trim(sequence, 0);
      }
      if (device.states().size() > 0 && sequence.length() == length)
        readStates(sequence, arena, in);
    }
  }

  private static void writeChecked(byte[] bytes, DataOutputStream out) throws IOException {
    out.write(bytes);
    out.writeInt(checksum(bytes));
  }

  private static byte[] readChecked(int count, DataInputStream in) throws IOException {
    byte[] bytes = in.readNBytes(count);
    if (in.readInt() != checksum(bytes)) throw new IOException("a checksum is wrong");
    return bytes;
  }

  private static int checksum(byte[] bytes) {
    var crc = new CRC32C();
    crc.update(bytes);
    return (int) crc.getValue();
  }
}
