package dev.adder.fuzz;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.TranscriptionOptions;
import dev.adder.chat.ChatParsers;
import dev.adder.chat.Downloads;
import dev.adder.chat.Message;
import dev.adder.chat.Session;
import dev.adder.chat.SpeechModel;
import dev.adder.chat.TextModel;
import dev.adder.engine.Answers;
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
import dev.adder.testing.Retrieval;
import dev.adder.testing.Sights;
import dev.adder.testing.Sounds;
import dev.adder.text.Text;
import dev.adder.text.TextFiles;
import dev.adder.text.TextProfile;
import dev.adder.text.Tokenizer;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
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
  /** whisper.cpp's model file. */
  GGML,
  /** Whisper's configuration and that of its generation, with a zero byte between them. */
  WHISPER,
  /** PEFT's configuration and header, as for a model; or the header of a GGUF. */
  ADAPTER,
  /**
   * The configuration and header of an EAGLE-3 head; or a GGUF's, which is one or has a head of its
   * own.
   */
  DRAFT,
  /** The files of sentence-transformers in {@link #MODULE_FILES}, with zero bytes between them. */
  MODULES,
  /** Ollama's manifest, and the layers that its digests 1 and 2 name, with zero bytes between. */
  OLLAMA,
  VIPER,
  TOKENIZER_JSON,
  SENTENCE_PIECE,
  TEMPLATE,
  SCHEMA,
  CALLS,
  SESSION;

  static final Path MODULE_FOLDER = Retrieval.FOLDER.resolve("modules");
  static final List<String> MODULE_FILES =
      List.of(
          "modules.json",
          "sentence_bert_config.json",
          "config_sentence_transformers.json",
          "1_Pooling/config.json",
          "3_Dense/config.json",
          "4_LayerNorm/config.json");
  static final Path WHISPER_FOLDER = Sounds.FOLDER.resolve("whisper");
  static final List<String> WHISPER_FILES = List.of("config.json", "generation_config.json");

  private static final int MODEL_BYTES = 1 << 21;

  void feed(byte[] input, Scratch scratch) throws IOException {
    switch (this) {
      case GGUF -> run(scratch.write("gguf/m.gguf", input, MODEL_BYTES));
      case SAFETENSORS -> run(safetensors(input, scratch, "config.json", "model.safetensors"));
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
      case GGML -> listen(scratch.write("ggml/m.bin", input, 0));
      case WHISPER -> listen(withFiles(WHISPER_FOLDER, WHISPER_FILES, input, scratch));
      case ADAPTER -> {
        Path adapter =
            isGguf(input)
                ? scratch.write("gguf/a.gguf", input, MODEL_BYTES)
                : safetensors(input, scratch, "adapter_config.json", "adapter_model.safetensors");
        answer(Fixtures.MODELS.resolve("llama3"), Scratch.SMALL.withAdapter(adapter.toString()));
      }
      case DRAFT -> {
        Path file =
            isGguf(input)
                ? scratch.write("gguf/m.gguf", input, MODEL_BYTES)
                : safetensors(input, scratch, "config.json", "model.safetensors");
        if (isGguf(input) && !new String(input, ISO_8859_1).contains("eagle3"))
          answer(file, Scratch.SMALL.withDraft("mtp"));
        else answer(Fixtures.DRAFTS.resolve("llama"), Scratch.SMALL.withDraft(file.toString()));
      }
      case MODULES -> {
        Path folder = withFiles(MODULE_FOLDER, MODULE_FILES, input, scratch);
        try (TextModel model = TextModel.open(folder.toString(), Scratch.SMALL)) {
          model.embed(List.of("a b"));
        }
      }
      case OLLAMA -> {
        String[] parts = (new String(input, ISO_8859_1) + "\0\0").split("\0", -1);
        scratch.write("ollama/manifests/h/n/m/latest", parts[0].getBytes(ISO_8859_1), 0);
        for (int i = 1; i <= 2; i++)
          scratch.write("ollama/blobs/sha256-%064d".formatted(i), parts[i].getBytes(ISO_8859_1), 0);
        new Downloads(
                Map.of(
                    "OLLAMA_MODELS", scratch.path("ollama").toString(),
                    "HF_HUB_CACHE", scratch.path("hub").toString(),
                    "HF_HUB_OFFLINE", "1"))
            .list()
            .values()
            .forEach(found -> found.get().preset().applyTo(List.of()));
      }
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

  private static boolean isGguf(byte[] input) {
    return new String(input, ISO_8859_1).startsWith("GGUF");
  }

  private static Path withFiles(Path original, List<String> names, byte[] input, Scratch scratch)
      throws IOException {
    Path folder = scratch.path("copy");
    if (!Files.exists(folder)) Fixtures.copyFolder(original, folder);
    String[] parts = (new String(input, ISO_8859_1) + "\0".repeat(names.size())).split("\0", -1);
    for (int i = 0; i < names.size(); i++)
      scratch.write("copy/" + names.get(i), parts[i].getBytes(ISO_8859_1), 0);
    return folder;
  }

  private static void listen(Path model) {
    try (var speech =
        SpeechModel.load(
            model.toString(),
            Fixtures.quiet().withDevice("cpu").withThreads(1).withMaxMemoryMb(200))) {
      speech.transcribe(Arrays.copyOf(Sounds.chirps(), 8000), TranscriptionOptions.defaults());
    }
  }

  private static void answer(Path model, Settings settings) {
    try (var engine = new Engine(Checkpoint.open(model), settings)) {
      engine.alwaysGuess(2);
      Answers.greedy(engine, new int[3], 4);
    }
  }

  private static Path safetensors(byte[] input, Scratch scratch, String config, String weights)
      throws IOException {
    String[] parts = (new String(input, ISO_8859_1) + "\0").split("\0", -1);
    byte[] header = parts[1].getBytes(ISO_8859_1);
    ByteBuffer file = ByteBuffer.allocate(8 + header.length).order(ByteOrder.LITTLE_ENDIAN);
    scratch.write("folder/" + config, parts[0].getBytes(ISO_8859_1), 0);
    file.putLong(header.length).put(header);
    return scratch.write("folder/" + weights, file.array(), MODEL_BYTES).getParent();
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
