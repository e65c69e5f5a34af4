package dev.adder.fuzz;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.chat.ChatParsers;
import dev.adder.chat.Message;
import dev.adder.chat.Session;
import dev.adder.chat.TextModel;
import dev.adder.engine.Engine;
import dev.adder.engine.Window;
import dev.adder.format.Checkpoint;
import dev.adder.grammar.JsonRules;
import dev.adder.grammar.Rule;
import dev.adder.io.Json;
import dev.adder.job.JobOutput;
import dev.adder.job.Sharing;
import dev.adder.model.Config;
import dev.adder.model.Tower;
import dev.adder.tensor.Tensor;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Sights;
import dev.adder.text.Text;
import dev.adder.text.TextFiles;
import dev.adder.text.TextProfile;
import dev.adder.text.Tokenizer;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A parser, and a first use of what it accepts. A GGUF or safetensors input is only a header, so
 * that no mutation is spent on weights.
 */
enum Target {
  GGUF,
  /** The configuration, a zero byte, and the header's JSON. */
  SAFETENSORS,
  /** The configuration of AWQ, GPTQ or compressed-tensors, a zero byte, and the whole file. */
  INTEGERS,
  /** The header of a vision tower. */
  MMPROJ,
  VIPER,
  TOKENIZER_JSON,
  SENTENCE_PIECE,
  TEMPLATE,
  SCHEMA,
  CALLS,
  SESSION;

  private static final int MODEL_BYTES = 1 << 21;

  void feed(byte[] input, Scratch scratch) throws IOException {
    switch (this) {
      case GGUF -> run(scratch.write("gguf/m.gguf", input, MODEL_BYTES));
      case SAFETENSORS -> run(safetensors(input, scratch));
      case INTEGERS -> {
        String[] parts = (new String(input, ISO_8859_1) + "\0").split("\0", 2);
        scratch.write("integers/config.json", parts[0].getBytes(ISO_8859_1), 0);
        Path file = scratch.write("integers/model.safetensors", parts[1].getBytes(ISO_8859_1), 0);
        try (Checkpoint checkpoint = Checkpoint.open(file)) {
          for (Tensor tensor : checkpoint.tensors().values()) {
            if (tensor.weights() > 0) tensor.slice(tensor.rows() - 1, 1).values();
          }
        }
      }
      case MMPROJ -> show(scratch.write("tower/mmproj.gguf", input, MODEL_BYTES));
      case VIPER -> run(scratch.write("viper/m.viper", input, 0));
      case TOKENIZER_JSON -> use(TextProfile.open(scratch.write("json/t.json", input, 0)));
      case SENTENCE_PIECE -> use(TextProfile.open(scratch.write("pieces/t.model", input, 0)));
      case TEMPLATE -> ChatParsers.render(new String(input, UTF_8));
      case SCHEMA ->
          walk(JsonRules.of(Json.parse(new String(input, UTF_8), "", Status.INVALID_ARGUMENT)));
      case CALLS -> ChatParsers.read(new String(input, UTF_8));
      case SESSION -> {
        try (var session =
            new Session(scratch.model(), null, scratch.write("session/s", input, 0))) {
          session.chat().ask("y", Scratch.SHORT);
        }
      }
    }
  }

  private static Path safetensors(byte[] input, Scratch scratch) throws IOException {
    String[] parts = (new String(input, ISO_8859_1) + "\0").split("\0", -1);
    byte[] header = parts[1].getBytes(ISO_8859_1);
    ByteBuffer file = ByteBuffer.allocate(8 + header.length).order(ByteOrder.LITTLE_ENDIAN);
    scratch.write("folder/config.json", parts[0].getBytes(ISO_8859_1), 0);
    file.putLong(header.length).put(header);
    return scratch.write("folder/model.safetensors", file.array(), MODEL_BYTES).getParent();
  }

  private static void run(Path model) {
    Checkpoint checkpoint = Checkpoint.open(model);
    try (var engine = new Engine(checkpoint, Scratch.SMALL)) {
      if (engine.program().givesLogits()) Fixtures.logits(engine, new int[3], 2);
      else if (engine
                  .encode(List.of(new Window(new int[3], 0)), Sharing.OPEN, null)
                  .getFirst()
                  .next(() -> false)
              instanceof JobOutput.Failure failure
          && !(failure.cause() instanceof AdderException))
        throw new AssertionError(failure.cause());
      TextFiles files = TextFiles.of(checkpoint);
      if (files.hasTokenizer()) use(TextProfile.of(files));
    }
  }

  private static void show(Path mmproj) {
    String model;
    try (Checkpoint tower = Checkpoint.open(mmproj)) {
      model =
          Stream.of("smolvlm", "qwen3vl", "gemma3", "gemma4", "lfm2vl")
              .filter(
                  name -> {
                    try (Checkpoint text = Checkpoint.open(Sights.FOLDER.resolve(name + ".gguf"))) {
                      return Tower.suits(tower, new Config(text));
                    }
                  })
              .findFirst()
              .orElse("gemma3");
    }
    try (TextModel seeing =
        TextModel.open(
            Sights.FOLDER.resolve(model).toString(),
            Fixtures.quiet()
                .withDevice("cpu")
                .withThreads(1)
                .withMaxMemoryMb(200)
                .withMmproj(mmproj.toString())
                .withImageTokens(16))) {
      Sights.answer(seeing, List.of(Message.of("user", "").after(List.of(Sights.picture(20, 9)))));
    }
  }

  private static void use(TextProfile profile) {
    Tokenizer tokenizer = profile.tokenizer();
    for (int id : tokenizer.encode(Text.trusted(" <s>Héllo,  wörld's 123 漢😀\n\t"), true))
      tokenizer.bytes(id);
  }

  private static void walk(Rule start) {
    var random = new SplittableRandom(1);
    Rule rule = start;
    for (int length = 0; length < 40; length++) {
      Rule now = rule;
      int[] allowed = IntStream.range(0, 256).filter(b -> now.next(b) != null).toArray();
      if (allowed.length == 0) {
        assertThat(rule.canEnd()).as("a rule that allows nothing more can end").isTrue();
        return;
      }
      rule = rule.next(allowed[random.nextInt(allowed.length)]);
    }
  }
}
