package dev.adder.image;

import com.drew.imaging.png.PngChunk;
import com.drew.imaging.png.PngChunkReader;
import com.drew.imaging.png.PngChunkType;
import com.drew.imaging.png.PngProcessingException;
import com.drew.lang.ByteArrayReader;
import com.drew.lang.SequentialByteArrayReader;
import com.drew.metadata.Metadata;
import com.drew.metadata.exif.ExifReader;
import java.io.IOException;
import java.util.Set;

/** Reads a PNG's EXIF chunk and no other. */
final class PngExif {
  private PngExif() {}

  static Metadata read(byte[] png) throws IOException, PngProcessingException {
    var metadata = new Metadata();
    for (PngChunk chunk :
        new PngChunkReader().extract(new SequentialByteArrayReader(png), Set.of(PngChunkType.eXIf)))
      new ExifReader().extract(new ByteArrayReader(chunk.getBytes()), metadata);
    return metadata;
  }
}
