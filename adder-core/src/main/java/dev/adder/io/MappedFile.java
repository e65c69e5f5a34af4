package dev.adder.io;

import dev.adder.AdderException;
import dev.adder.Status;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.List;
import java.util.Objects;

/**
 * A file in memory, and what it was like then. A mapping follows whatever is later written into the
 * file, but outlasts its deletion, or its replacement by a rename.
 */
public record MappedFile(Path path, Path realPath, BasicFileAttributes stamp, MemorySegment bytes) {
  /** Maps a whole file for as long as the arena lives. */
  static MappedFile of(Path path, Arena arena) {
    try {
      Path real = path.toRealPath();
      BasicFileAttributes stamp = Files.readAttributes(real, BasicFileAttributes.class);
      try (FileChannel channel = FileChannel.open(real)) {
        return new MappedFile(
            path,
            real,
            stamp,
            channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size(), arena));
      }
    } catch (IOException e) {
      throw FileErrors.reading(path, e);
    }
  }

  /** Returns text that is the same for as long as the file is. */
  public String identity() {
    return List.of(realPath, stamp.size(), stamp.lastModifiedTime()).toString();
  }

  public boolean hasChanged() {
    try {
      BasicFileAttributes now = Files.readAttributes(realPath, BasicFileAttributes.class);
      return Objects.equals(now.fileKey(), stamp.fileKey())
          && (now.size() != stamp.size()
              || !now.lastModifiedTime().equals(stamp.lastModifiedTime()));
    } catch (IOException gone) {
      return false;
    }
  }

  public AdderException changed() {
    return Status.CORRUPT_MODEL.error(
        "%s has changed since it was opened. Load the model again; to replace one that is in use,"
            + " rename a new file over it.",
        path.getFileName());
  }
}
