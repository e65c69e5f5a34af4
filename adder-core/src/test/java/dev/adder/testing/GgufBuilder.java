package dev.adder.testing;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.format.Checkpoint;
import dev.adder.model.SyntheticModel;
import dev.adder.tensor.Tensor;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Writes GGUF files, sound or not. */
public final class GgufBuilder {
  private final Map<String, Object> keys = new LinkedHashMap<>();
  private final List<Entry> entries = new ArrayList<>();
  private final ByteArrayOutputStream data = new ByteArrayOutputStream();

  private record Entry(String name, int type, long rows, long columns, long offset) {}

  /**
   * Starts a small F32 Llama that spells text in bytes, chats, and has no token that ends an
   * answer.
   */
  public static GgufBuilder chatModel() {
    return chatModel(new SyntheticModel("llama", 64, 96, 2, 4, 2, 16, 262, false, 1));
  }

  public static GgufBuilder chatModel(SyntheticModel shape) {
    var file = new GgufBuilder();
    try (Checkpoint seeded = shape.checkpoint("F32")) {
      seeded.metadata().keys().forEach(key -> file.put(key, seeded.metadata().get(key)));
      for (Tensor tensor : seeded.tensors().values()) {
        MemorySegment bytes =
            tensor
                .source()
                .read(0, tensor.rows(), MemorySegment.ofArray(new byte[(int) tensor.bytes()]));
        file.declare(tensor.name(), 0, tensor.rows(), tensor.columns(), file.data.size());
        file.data.writeBytes(bytes.toArray(JAVA_BYTE));
      }
    }
    var pieces = new ArrayList<>(List.of("<unk>", "<s>", "<mask>"));
    IntStream.range(0, 256)
        .forEach(
            b -> pieces.add("<0x" + HexFormat.of().withUpperCase().toHexDigits((byte) b) + ">"));
    pieces.addAll(List.of("<|turn|>", "<think>", "\u2581"));
    List<Integer> kinds =
        IntStream.range(0, 262)
            .mapToObj(id -> id < 3 || id == 259 ? 3 : id < 259 ? 6 : id == 260 ? 4 : 1)
            .toList();
    return file.put(shape.architecture() + ".context_length", 256)
        .put("tokenizer.ggml.model", "llama")
        .put("tokenizer.ggml.tokens", pieces)
        .put("tokenizer.ggml.token_type", kinds)
        .put("tokenizer.ggml.bos_token_id", 1)
        .put(
            "tokenizer.chat_template",
            "{{ bos_token }}{% for m in messages %}<|turn|>{{ m.role[0] + m.content }}{% endfor"
                + " %}<|turn|>a");
  }

  /** Gives a token of the vocabulary another spelling. */
  public GgufBuilder rename(int token, String piece) {
    var pieces = new ArrayList<Object>((List<?>) keys.get("tokenizer.ggml.tokens"));
    pieces.set(token, piece);
    return put("tokenizer.ggml.tokens", pieces);
  }

  public GgufBuilder put(String key, Object value) {
    keys.put(key, value);
    return this;
  }

  /** Lists a tensor, in place of any of that name, without adding data. */
  public GgufBuilder declare(String name, int type, long rows, long columns, long offset) {
    entries.removeIf(entry -> entry.name.equals(name));
    entries.add(new Entry(name, type, rows, columns, offset));
    return this;
  }

  public Path write(Path file) throws IOException {
    ByteBuffer out = ByteBuffer.allocate((4 << 20) + data.size()).order(ByteOrder.LITTLE_ENDIAN);
    out.put("GGUF".getBytes(UTF_8)).putInt(3).putLong(entries.size()).putLong(keys.size());
    keys.forEach((key, value) -> write(write(out, key).putInt(type(value)), value));
    for (Entry entry : entries)
      write(out, entry.name)
          .putInt(2)
          .putLong(entry.columns)
          .putLong(entry.rows)
          .putInt(entry.type)
          .putLong(entry.offset);
    out.position(Math.ceilDiv(out.position(), 32) * 32).put(data.toByteArray());
    return Files.write(file, Arrays.copyOf(out.array(), out.position()));
  }

  private static int type(Object value) {
    if (value instanceof Boolean) return 7;
    return value instanceof Integer
        ? 5
        : value instanceof Double ? 6 : value instanceof String ? 8 : 9;
  }

  private static ByteBuffer write(ByteBuffer out, Object value) {
    if (value instanceof Boolean flag) return out.put((byte) (flag ? 1 : 0));
    if (value instanceof Integer number) return out.putInt(number);
    if (value instanceof Double number) return out.putFloat(number.floatValue());
    if (value instanceof String text)
      return out.putLong(text.getBytes(UTF_8).length).put(text.getBytes(UTF_8));
    List<?> items = (List<?>) value;
    out.putInt(type(items.getFirst())).putLong(items.size());
    items.forEach(item -> write(out, item));
    return out;
  }
}
