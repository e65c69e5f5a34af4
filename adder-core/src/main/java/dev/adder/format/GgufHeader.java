package dev.adder.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.US_ASCII;

import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** The keys and values of a GGUF file to be. llama.cpp insists on each value's exact type. */
public final class GgufHeader {
  private static final int UINT8 = 0;
  private static final int UINT32 = 4;
  private static final int INT32 = 5;
  private static final int FLOAT32 = 6;
  private static final int BOOL = 7;

  private final Map<String, MemorySegment> values = new LinkedHashMap<>();

  public GgufHeader() {}

  /** Adds the keys of another header that pass a test, exactly as they are. */
  public GgufHeader copy(Sidecars files, String name, Predicate<String> wanted) {
    Gguf.keys(files.reader(name))
        .readRaw()
        .forEach(
            (key, value) -> {
              if (wanted.test(key)) values.put(key, value);
            });
    return this;
  }

  /**
   * Sets a key to an unsigned int, a float, a boolean or text, or to an array of those or of bytes.
   */
  public GgufHeader put(String key, Object value) {
    var out = new ByteWriter();
    switch (value) {
      case Integer number -> out.int32(UINT32).int32(number);
      case Float number -> out.int32(FLOAT32).int32(Float.floatToRawIntBits(number));
      case Boolean flag -> out.int32(BOOL).bytes(new byte[] {(byte) (flag ? 1 : 0)});
      case byte[] bytes -> {
        array(out, UINT8, bytes.length);
        out.bytes(bytes);
      }
      case boolean[] flags -> {
        array(out, BOOL, flags.length);
        for (boolean flag : flags) out.bytes(new byte[] {(byte) (flag ? 1 : 0)});
      }
      case int[] numbers -> {
        array(out, INT32, numbers.length);
        for (int number : numbers) out.int32(number);
      }
      case float[] numbers -> {
        array(out, FLOAT32, numbers.length);
        for (float number : numbers) out.int32(Float.floatToRawIntBits(number));
      }
      case List<?> texts -> {
        array(out, GgufValues.STRING, texts.size());
        texts.forEach(text -> out.text(text.toString()));
      }
      default -> out.int32(GgufValues.STRING).text(value.toString());
    }
    values.put(key, out.finish());
    return this;
  }

  /** Returns the header as the one file of a model that has no others. */
  public Sidecars asSidecars(Path place) {
    return new Sidecars(place, Map.of(Sidecars.GGUF_HEADER, start(0).finish()));
  }

  ByteWriter start(int tensors) {
    ByteWriter out =
        new ByteWriter()
            .bytes("GGUF".getBytes(US_ASCII))
            .int32(3)
            .int64(tensors)
            .int64(values.size());
    values.forEach((key, value) -> out.text(key).bytes(value.toArray(JAVA_BYTE)));
    return out;
  }

  private static void array(ByteWriter out, int type, int count) {
    out.int32(GgufValues.ARRAY).int32(type).int64(count);
  }
}
