package dev.adder.fuzz;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.chat.ChatParsers;
import dev.adder.chat.Session;
import dev.adder.chat.ToolSyntax;
import dev.adder.format.Checkpoint;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Retrieval;
import dev.adder.testing.Sights;
import dev.adder.testing.Sounds;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** Good inputs, for a fuzzer to start from. */
final class Seeds {
  private static final Path OWN = Fixtures.MODELS.resolveSibling("seeds");

  private Seeds() {}

  static List<byte[]> of(Target target, Scratch scratch) throws IOException {
    var seeds = new ArrayList<byte[]>();
    switch (target) {
      case GGUF -> {
        seeds.add(ggufHeader(scratch.chatFile()));
        for (Path file : files(Retrieval.FOLDER, ".*\\.gguf")) seeds.add(ggufHeader(file));
        for (Path file : files(Fixtures.MODELS, "[^-]*(-mxfp4)?\\.gguf"))
          seeds.add(ggufHeader(file));
      }
      case SAFETENSORS -> {
        for (String name : List.of("mpnet", "nomic", "bert-reranker", "modernbert-reranker"))
          seeds.add(configAndHeader(Retrieval.FOLDER.resolve(name).resolve("model.safetensors")));
        for (Path file : files(Fixtures.MODELS, "model\\.safetensors"))
          if (Files.size(file) < 250_000) seeds.add(configAndHeader(file));
      }
      case INTEGERS -> {
        for (Path file : files(Fixtures.MODELS.resolveSibling("integers"), "model\\.safetensors"))
          seeds.add(
              (Files.readString(file.resolveSibling("config.json"))
                      + "\0"
                      + Files.readString(file, ISO_8859_1))
                  .getBytes(ISO_8859_1));
      }
      case MMPROJ -> {
        for (Path file : files(Sights.FOLDER, "mmproj.*")) seeds.add(ggufHeader(file));
      }
      case GGML -> seeds.add(Files.readAllBytes(Sounds.FOLDER.resolve("whisper.bin")));
      case WHISPER -> seeds.add(joined(Target.WHISPER_FOLDER, Target.WHISPER_FILES));
      case ADAPTER -> {
        seeds.add(ggufHeader(Fixtures.ADAPTERS.resolve("llama3-plain.gguf")));
        for (String name : List.of("llama3-plain", "llama3-patterned"))
          seeds.add(
              configAndHeader(
                  Fixtures.ADAPTERS.resolve(name).resolve("adapter_model.safetensors")));
      }
      case DRAFT -> {
        seeds.add(configAndHeader(Fixtures.DRAFTS.resolve("eagle3/model.safetensors")));
        for (Path file : files(Fixtures.DRAFTS, "[^-]*\\.gguf")) seeds.add(ggufHeader(file));
      }
      case MODULES -> seeds.add(joined(Target.MODULE_FOLDER, Target.MODULE_FILES));
      case OLLAMA -> {
        String layer = "{'mediaType': 'application/vnd.ollama.image.%s', 'digest': 'sha256:%064d'}";
        seeds.add(
            ("{'layers': [%s, %s, %s, %s]}\0{'stop': ['x'], 'top_k': 2}\0[{'role': 'user',"
                    + " 'content': 'Hi'}]")
                .formatted(
                    layer.formatted("model", 0),
                    layer.formatted("system", 1),
                    layer.formatted("params", 1),
                    layer.formatted("messages", 2))
                .replace('\'', '"')
                .getBytes(UTF_8));
      }
      case VIPER -> seeds.add(Files.readAllBytes(Fixtures.MODELS.resolve("viper.viper")));
      case TOKENIZER_JSON -> {
        seeds.add(Files.readAllBytes(Retrieval.FOLDER.resolve("xlmr/tokenizer.json")));
        for (Path file : files(Fixtures.TEXT, "(?!expected).*\\.json"))
          seeds.add(Files.readAllBytes(file));
      }
      case SENTENCE_PIECE -> seeds.add(Files.readAllBytes(Fixtures.TEXT.resolve("pieces.model")));
      case TEMPLATE -> seeds.addAll(lines("templates.txt"));
      case SCHEMA -> seeds.addAll(lines("schemas.txt"));
      case CALLS -> {
        seeds.addAll(lines("answers.txt"));
        for (ToolSyntax syntax : ToolSyntax.values())
          seeds.add(ChatParsers.call(syntax).getBytes(UTF_8));
      }
      case SESSION -> {
        try (var session =
            new Session(scratch.model(), "Be brief.", scratch.path("session/seed"))) {
          session.chat().ask("x", Scratch.SHORT);
          session.save();
        }
        seeds.add(Files.readAllBytes(scratch.path("session/seed")));
      }
    }
    return seeds;
  }

  static List<Path> files(Path folder, String name) throws IOException {
    try (Stream<Path> all = Files.walk(folder)) {
      return all.filter(file -> file.getFileName().toString().matches(name)).sorted().toList();
    }
  }

  private static byte[] joined(Path folder, List<String> names) throws IOException {
    var all = new ArrayList<String>();
    for (String name : names) all.add(Files.readString(folder.resolve(name), ISO_8859_1));
    return String.join("\0", all).getBytes(ISO_8859_1);
  }

  private static List<byte[]> lines(String name) throws IOException {
    return Files.readAllLines(OWN.resolve(name)).stream()
        .map(line -> line.getBytes(UTF_8))
        .toList();
  }

  private static byte[] ggufHeader(Path file) throws IOException {
    byte[] whole = Files.readAllBytes(file);
    int length = 64;
    while (!Checkpoint.hasWholeHeader(MemorySegment.ofArray(whole).asSlice(0, length)))
      length += 64;
    return Arrays.copyOf(whole, length);
  }

  private static byte[] configAndHeader(Path file) throws IOException {
    byte[] config =
        Files.readAllBytes(
            file.resolveSibling(
                file.getFileName().toString().replace("model.safetensors", "config.json")));
    byte[] whole = Files.readAllBytes(file);
    int length = ByteBuffer.wrap(whole).order(ByteOrder.LITTLE_ENDIAN).getInt();
    return ByteBuffer.allocate(config.length + 1 + length)
        .put(config)
        .put((byte) 0)
        .put(whole, 8, length)
        .array();
  }
}
