package dev.adder.format;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.adder.io.Json;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Writes Adder's self-contained safetensors, which docs/formats.md describes. */
public final class SafetensorsLayout implements FileLayout {
  static final String VERSION = "adder.version";
  static final String CURRENT = "1";
  static final String FORMAT = "adder.format.";
  static final String FILE = "adder.file.";

  private final List<Tensor> tensors;
  private final Map<String, MemorySegment> files;
  private final Map<String, Long> offsets = new HashMap<>();
  private final Map<String, Object> header = new LinkedHashMap<>();
  private final Map<String, String> notes = new LinkedHashMap<>(Map.of(VERSION, CURRENT));
  private final int headerBytes;
  private long dataBytes;

  public SafetensorsLayout(List<Tensor> weights, Map<String, MemorySegment> files) {
    this.files = files;
    // The format allows no gaps, so wide types come first to stay aligned.
    tensors =
        weights.stream()
            .sorted(
                Comparator.comparingInt(
                    tensor -> tensor.format().isQuantised() ? 0 : -tensor.format().blockBytes()))
            .toList();
    header.put("__metadata__", notes);
    for (Tensor tensor : tensors) {
      if (tensor.format().isQuantised()) {
        notes.put(FORMAT + tensor.name(), tensor.format().name());
        add(tensor.name(), "U8", List.of(tensor.rows(), tensor.rowBytes()), tensor.bytes());
      } else {
        add(
            tensor.name(),
            tensor.format().name(),
            tensor.rows() == 1
                ? List.of(tensor.columns())
                : List.of(tensor.rows(), tensor.columns()),
            tensor.bytes());
      }
    }
    files.forEach(
        (name, bytes) -> add(FILE + name, "U8", List.of(bytes.byteSize()), bytes.byteSize()));
    // The note's quotation marks are escaped.
    headerBytes =
        Math.ceilDiv(8 + Json.write(header).getBytes(UTF_8).length + 2 * QUALITY_BYTES, 64) * 64;
  }

  private void add(String name, String type, List<? extends Number> shape, long bytes) {
    header.put(
        name,
        new TreeMap<>(
            Map.of(
                "dtype",
                type,
                "shape",
                shape,
                "data_offsets",
                List.of(dataBytes, dataBytes + bytes))));
    offsets.put(name, dataBytes);
    dataBytes += bytes;
  }

  @Override
  public long size() {
    return headerBytes + dataBytes;
  }

  @Override
  public List<Tensor> tensors() {
    return tensors;
  }

  @Override
  public void writeFrame(FileChannel out, String quality) {
    if (!quality.isEmpty()) notes.put(QUALITY, quality);
    String json = Json.write(header);
    FileLayout.write(
        out,
        0,
        new ByteWriter()
            .text(json + " ".repeat(headerBytes - 8 - json.getBytes(UTF_8).length))
            .finish());
    files.forEach((name, bytes) -> FileLayout.write(out, start(FILE + name), bytes));
  }

  @Override
  public void writeRows(FileChannel out, Tensor tensor, int first, MemorySegment rows) {
    FileLayout.write(out, start(tensor.name()) + (long) first * tensor.rowBytes(), rows);
  }

  private long start(String name) {
    return headerBytes + requireNonNull(offsets.get(name));
  }
}
