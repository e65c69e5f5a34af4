package dev.adder.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Sampling;
import dev.adder.Settings;
import dev.adder.chat.Answer;
import dev.adder.chat.ChatRequest;
import dev.adder.chat.Message;
import dev.adder.chat.Options;
import dev.adder.chat.Prompt;
import dev.adder.chat.TextModel;
import dev.adder.chat.Tools;
import dev.adder.io.Metadata;
import dev.adder.job.JobOutput;
import dev.adder.job.Sharing;
import dev.adder.picture.Picture;
import dev.adder.picture.Raster;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The seeded models that see, from picture_fixtures.py. */
public final class Sights {
  public static final Path FOLDER = Fixtures.MODELS.resolveSibling("pictures");
  public static final List<String> MODELS =
      List.of(
          "smolvlm",
          "qwen3vl",
          "qwen3vlmoe",
          "qwen35",
          "gemma3",
          "gemma4",
          "gemma4-clipped",
          "gemma4-unified",
          "lfm2vl");

  private Sights() {}

  public static Raster raster(int width, int height) {
    byte[] bytes = new byte[3 * width * height];
    for (int i = 0; i < bytes.length; i++) {
      int c = i % 3;
      int x = i / 3 % width;
      int y = i / 3 / width;
      bytes[i] =
          (byte)
              ((x * (c + 1) * 300 / width + y * (3 - c) * 200 / height) % 192
                  + (x * x + 7 * y * x + 31 * c + y) % 64);
    }
    return new Raster(width, height, bytes);
  }

  /** Returns the pixels as a file. The width must be a multiple of four. */
  public static byte[] bitmap(int width, int height) {
    byte[] pixels = raster(width, height).bytes();
    ByteBuffer file = ByteBuffer.allocate(54 + pixels.length).order(ByteOrder.LITTLE_ENDIAN);
    file.put((byte) 'B')
        .put((byte) 'M')
        .putInt(file.capacity())
        .putInt(0)
        .putInt(54)
        .putInt(40)
        .putInt(width)
        .putInt(-height)
        .putShort((short) 1)
        .putShort((short) 24)
        .position(54);
    for (int i = 0; i < pixels.length; i++) file.put(pixels[i + 2 - i % 3 * 2]);
    return file.array();
  }

  public static Picture picture(int width, int height) {
    return of(raster(width, height));
  }

  public static Picture of(Raster raster) {
    return Picture.of(raster.bytes(), raster.width(), raster.height(), () -> raster);
  }

  /** Opens a folder, or a GGUF with what it lacks: a tokenizer, and Gemma 4's number of tokens. */
  public static TextModel open(String name, Settings settings) {
    Settings own =
        settings
            .withTokenizer(FOLDER.resolve(name.replace(".gguf", "")).toString())
            .withImageTokens(name.startsWith("gemma4") ? 70 : 0);
    return TextModel.open(FOLDER.resolve(name).toString(), name.endsWith(".gguf") ? own : settings);
  }

  public static Metadata expected(String name) {
    return Metadata.read(FOLDER.resolve(name.replace(".gguf", "") + ".json"));
  }

  /** Returns the chat that transformers was given. */
  public static List<Message> chat(String name) {
    List<Picture> pictures =
        expected(name).list("sizes").stream()
            .map(size -> (List<?>) size)
            .map(size -> picture(((Long) size.get(0)).intValue(), ((Long) size.get(1)).intValue()))
            .toList();
    return List.of(
        Message.of("user", "What is this?").after(pictures.subList(0, 1)),
        Message.of("assistant", "Waves."),
        Message.of("user", "And "),
        Message.of("user", " too?").after(pictures.subList(1, 2)));
  }

  public static Prompt prompt(TextModel model, List<Message> messages) {
    return model.prompt(
        new ChatRequest(messages, Tools.NONE, null, Map.of(), Integer.MAX_VALUE, false),
        ChatRequest.today());
  }

  /** Starts six greedy tokens, each with its twenty likeliest. */
  public static Answer start(TextModel model, List<Message> messages, Sharing sharing) {
    return model
        .reply(
            prompt(model, messages),
            new Options(
                Sampling.defaults().withTemperature(0).withMaxTokens(6),
                Map.of(),
                20,
                true,
                sharing))
        .answer();
  }

  public static Answer answer(TextModel model, List<Message> messages) {
    Answer answer = start(model, messages, Sharing.OPEN);
    answer.pieces().forEach(_ -> {});
    return answer;
  }

  /**
   * Holds an answer's log probabilities to transformers', for as long as no near tie has led it
   * elsewhere.
   */
  public static void assertAsTransformers(Answer answer, String name, double tolerance) {
    answer.pieces().forEach(_ -> {});
    Metadata expected = expected(name);
    for (int step = 0; step < 6; step++) {
      List<?> ids = (List<?>) expected.list("likeliest").get(step);
      List<?> logs = (List<?>) expected.list("logs").get(step);
      JobOutput.Token token = answer.tokens().get(step);
      var own = new HashMap<Long, Double>();
      token
          .alternatives()
          .forEach(each -> own.put((long) each.id(), (double) each.logProbability()));
      for (int i = 0; i < ids.size(); i++)
        assertThat(own.get(ids.get(i)))
            .as("%s, step %d, rank %d", name, step, i)
            .isCloseTo(((Number) logs.get(i)).doubleValue(), within(tolerance));
      if (token.id() != (Long) ids.getFirst()) return;
    }
  }
}
