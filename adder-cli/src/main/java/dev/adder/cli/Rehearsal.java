package dev.adder.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.hub.HubName;
import dev.adder.io.Json;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Answers a prompt with a made-up model. The build runs this once while the JVM records the classes
 * of a real start, which later starts then find ready.
 */
final class Rehearsal {
  private static final int WIDTH = 64;
  private static final String LETTERS = "abcdefghijklmnopqrstuvwxyz";
  private static final String TEMPLATE =
      "{% set ns = namespace(n=0) %}{% for m in messages[0:] %}{% if loop.first and m['role'] !="
          + " 'system' or tools is none %}{{ '<s>' + m.content.strip() | trim ~ m | tojson }}{%"
          + " endif %}{% endfor %}";

  private Rehearsal() {}

  /** Takes the folder to write the model into. */
  public static void main(String[] arguments) throws IOException {
    Path folder = Files.createDirectories(Path.of(arguments[0]));
    int vocabulary = writeTokenizer(folder);
    write(
        folder,
        "config.json",
        Map.of(
            "model_type",
            "llama",
            "hidden_size",
            WIDTH,
            "intermediate_size",
            WIDTH,
            "num_hidden_layers",
            1,
            "num_attention_heads",
            2,
            "rms_norm_eps",
            1e-5,
            "tie_word_embeddings",
            true));
    writeWeights(folder, vocabulary);
    HubName.parse("owner/repo");
    Main.run("--help");
    Main.main(
        new String[] {
          "run",
          folder.toString(),
          "Why is the sky blue?",
          "-n",
          "40",
          "--device",
          "cpu",
          "--draft",
          "ngram"
        });
  }

  private static int writeTokenizer(Path folder) throws IOException {
    var pieces = new ArrayList<String>(List.of("<s>"));
    var merges = new ArrayList<String>();
    LETTERS.chars().forEach(letter -> pieces.add(Character.toString(letter)));
    for (int i = 1; pieces.get(i).length() < 3; i++) {
      for (int letter = 1; letter <= LETTERS.length(); letter++) {
        merges.add(pieces.get(i) + " " + pieces.get(letter));
        pieces.add(pieces.get(i) + pieces.get(letter));
      }
    }
    Map<String, Integer> ids =
        IntStream.range(0, pieces.size()).boxed().collect(Collectors.toMap(pieces::get, id -> id));
    write(
        folder,
        "tokenizer.json",
        Map.of(
            "model",
            Map.of("vocab", ids, "merges", merges),
            "pre_tokenizer",
            Map.of("type", "ByteLevel"),
            "added_tokens",
            List.of(Map.of("id", 0, "content", "<s>", "special", true))));
    write(folder, "tokenizer_config.json", Map.of("chat_template", TEMPLATE, "bos_token", "<s>"));
    return pieces.size();
  }

  // Every tensor is the same zeros.
  private static void writeWeights(Path folder, int vocabulary) throws IOException {
    var rows =
        new HashMap<>(
            Map.of(
                "embed_tokens",
                vocabulary,
                "norm",
                1,
                "layers.0.input_layernorm",
                1,
                "layers.0.post_attention_layernorm",
                1));
    for (String part :
        List.of(
            "self_attn.q",
            "self_attn.k",
            "self_attn.v",
            "self_attn.o",
            "mlp.gate",
            "mlp.up",
            "mlp.down")) rows.put("layers.0." + part + "_proj", WIDTH);
    var tensors = new HashMap<String, Object>();
    rows.forEach(
        (name, count) ->
            tensors.put(
                "model." + name + ".weight",
                Map.of(
                    "dtype",
                    "BF16",
                    "shape",
                    List.of(count, WIDTH),
                    "data_offsets",
                    List.of(0, 2 * WIDTH * count))));
    byte[] header = Json.write(tensors).getBytes(UTF_8);
    ByteBuffer file =
        ByteBuffer.allocate(8 + header.length + 2 * WIDTH * vocabulary)
            .order(ByteOrder.LITTLE_ENDIAN);
    Files.write(
        folder.resolve("model.safetensors"), file.putLong(header.length).put(header).array());
  }

  private static void write(Path folder, String name, Object document) throws IOException {
    Files.writeString(folder.resolve(name), Json.write(document));
  }
}
