package dev.adder.cli;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.Status;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.io.Npy;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GgufBuilder;
import dev.adder.testing.Retrieval;
import dev.adder.testing.Sights;
import dev.adder.testing.Sounds;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Starts the packaged command, on the small heap that bad input must not need more than. */
class CommandTest {
  @TempDir Path folder;
  private final List<String> javaOptions = new ArrayList<>();
  private final Map<String, String> environment = new HashMap<>();
  private String model;

  private record Result(int status, String out, String err) {
    Metadata json() {
      assertThat(status).as(err).isZero();
      return Metadata.of("output", Json.parse(out, "output", Status.CORRUPT_MODEL));
    }

    void assertFailed(int expected, String message) {
      assertThat(err).hasLineCount(1).startsWith("adder: ").contains(message);
      assertThat(out).isEmpty();
      assertThat(status).isEqualTo(expected);
    }
  }

  @BeforeEach
  void writeModel() throws IOException {
    model = GgufBuilder.chatModel().write(folder.resolve("my Model.GGUF")).toString();
  }

  private Result adder(String... arguments) throws Exception {
    return piped("", arguments);
  }

  private Result piped(String input, String... arguments) throws Exception {
    Process process =
        command(arguments)
            .redirectInput(Files.writeString(folder.resolve("in"), input).toFile())
            .start();
    String out = new String(process.getInputStream().readAllBytes(), UTF_8);
    return new Result(process.waitFor(), out, Files.readString(folder.resolve("err")));
  }

  /** Starts a command with its input left open, and returns its notes once they hold some text. */
  private String notesUpTo(String text, String... arguments) throws Exception {
    Process process = command(arguments).start();
    try {
      return notesUpTo(text, process);
    } finally {
      process.destroyForcibly().waitFor();
    }
  }

  private String notesUpTo(String text, Process process) throws Exception {
    while (process.isAlive() && !Files.readString(folder.resolve("err")).contains(text))
      Thread.sleep(20);
    return Files.readString(folder.resolve("err"));
  }

  private ProcessBuilder command(String... arguments) {
    var command =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin/java").toString(),
                "-Xmx256m",
                "-XX:TieredStopAtLevel=1",
                "-Duser.language=tr",
                "-jar",
                Fixtures.ROOT.resolve("adder-cli/target/adder.jar").toString()));
    command.addAll(1, javaOptions);
    command.addAll(List.of(arguments));
    var builder =
        new ProcessBuilder(command)
            .directory(folder.toFile())
            .redirectError(folder.resolve("err").toFile());
    builder.environment().remove("JAVA_TOOL_OPTIONS");
    builder.environment().putAll(Map.of("HF_HUB_CACHE", folder.toString(), "HF_HUB_OFFLINE", "1"));
    builder.environment().putAll(environment);
    return builder;
  }

  private String file(String name, String content) throws IOException {
    return Files.writeString(folder.resolve(name), content).toString();
  }

  @Test
  void linesAreEmbeddedAlikeHoweverTheyArriveAndLeave() throws Exception {
    String nomic = Retrieval.FOLDER.resolve("nomic").toString();
    List<?> vectors =
        adder("embed", nomic, "--as", "Query", "--json", Retrieval.TEXTS.get(0), "")
            .json()
            .list("embeddings");
    float[] all = new float[64];
    for (int i = 0; i < all.length; i++)
      all[i] = ((Number) ((List<?>) vectors.get(i / 32)).get(i % 32)).floatValue();
    for (int i = 0; i < 2; i++)
      assertThat(
              Retrieval.distance(
                  Arrays.copyOfRange(all, 32 * i, 32 * i + 32),
                  Retrieval.vector("nomic", "query", i)))
          .isLessThan(5e-5);
    String lines = "\ufeff" + Retrieval.TEXTS.getFirst() + "\r\n\r\n";
    assertThat(
            piped(lines, "embed", nomic, "--as", "query")
                .out
                .lines()
                .map(line -> Json.parse(line, "", Status.CORRUPT_MODEL))
                .toList())
        .isEqualTo(vectors);
    assertThat(
            adder("embed", nomic, "--as", "query", "-f", file("my lines", lines), "-o", "v.npy")
                .status)
        .isZero();
    ByteBuffer expected =
        ByteBuffer.allocate(128 + 4 * 64).order(ByteOrder.LITTLE_ENDIAN).put(Npy.header(2, 32));
    expected.asFloatBuffer().put(all);
    assertThat(folder.resolve("v.npy")).hasBinaryContent(expected.array());
    adder("embed", nomic, "-f", file("binary", "a\n\0"), "-o", "v.npy")
        .assertFailed(2, "not UTF-8");
    assertThat(folder.resolve("v.npy")).hasBinaryContent(expected.array());
    adder("embed", nomic, "-f", "my lines", "-o", "my lines", "--force")
        .assertFailed(2, "one of the inputs");
    adder("embed", model, "a").assertFailed(2, "gives no embeddings");
    assertThat(adder("embed", nomic, "--json").json().list("embeddings")).isEmpty();
  }

  @Test
  void documentsAreListedBestFirst() throws Exception {
    String judge = Retrieval.FOLDER.resolve("judge").toString();
    String lines = String.join("\n", Retrieval.DOCUMENTS.reversed());
    List<Metadata> best =
        piped(lines, "rerank", judge, Retrieval.QUERY, "--top", "2", "--json")
            .json()
            .objects("results");
    assertThat(best).extracting(each -> each.get("index")).containsExactly(2L, 1L);
    assertThat(best.getFirst().number("logit", 0))
        .isCloseTo(Retrieval.logit("judge", 0), within(5e-5));
    // More text than is held in memory.
    String padded = "The shop opens at nine." + " ".repeat(600_000);
    assertThat(
            piped(
                    padded + "1\n" + padded + "2\n",
                    "rerank",
                    Retrieval.FOLDER.resolve("bert-reranker").toString(),
                    "a")
                .out
                .lines())
        .extracting(line -> line.replaceFirst("0\\.\\d{6}\t", ""))
        .containsExactlyInAnyOrder("0\t" + padded + "1", "1\t" + padded + "2");
    adder("rerank", model, "a", "b").assertFailed(2, "scores no documents");
  }

  @Test
  void aPromptGivesOneAnswerHoweverItArrives() throws Exception {
    Metadata answer =
        adder("run", model, "a\nb", "--seed", "1", "--max-tokens", "6", "--json").json();
    assertThat(answer.list("ids")).hasSize(6);
    String printed = answer.text("text") + "\n";
    assertThat(piped("a\nb", "run", model, "--seed=1", "-n6").out).isEqualTo(printed);
    assertThat(piped("b", "run", model, "a", "--seed=1", "-n6").out)
        .isEqualTo(adder("run", model, "a\n\nb", "--seed=1", "-n6").out);
    assertThat(piped("a\nb", "run", model, "-f", "-", "--seed=1", "-n6").out).isEqualTo(printed);
    assertThat(adder("run", model, "--file", file("p.txt", "\uFEFFa\r\nb"), "--seed=1", "-n6").out)
        .isEqualTo(printed);
    assertThat(
            adder(
                    "--load",
                    model,
                    "--prompt",
                    "a\nb",
                    "--max-iters",
                    "6",
                    "--max-tokens",
                    "9",
                    "--max-memory",
                    "500",
                    "--seed=1")
                .out)
        .isEqualTo(printed);
  }

  @Test
  @Timeout(60)
  void aPipeThatStaysSilentIsAnnounced() throws Exception {
    assertThat(notesUpTo("Waiting", "run", model, "Hi")).contains("</dev/null");
  }

  @Test
  void noInputIsEverReplacedAndOtherFilesOnlyByForce() throws Exception {
    String other = file("other.gguf", "precious");
    adder("convert", model, "-o", other).assertFailed(2, "--force");
    adder("logits", model, "--ids", "1", "-o", other).assertFailed(2, "--force");
    adder("convert", model, "-o", other, "--calibrate", other, "--force")
        .assertFailed(2, "one of the inputs");
    adder("convert", model, "-o", model, "--force").assertFailed(2, "one of the inputs");
    adder("logits", model, "--ids", "1", "-o", model, "--force")
        .assertFailed(2, "one of the inputs");
    adder("reconstruct", "a.jpg", "--raw", file("a.safetensors", "precious"))
        .assertFailed(2, "--force");
    assertThat(Path.of(other)).hasContent("precious");
    assertThat(adder("convert", model, "-o", other, "--force").status).isZero();
    for (int run = 0; run < 2; run++)
      assertThat(adder("logits", other, "--ids", "1", "-o", "a.npy").status).isZero();
  }

  @Test
  @Timeout(60)
  void aServerTakesModelsOfDifferentContextsAndNamesOldPages() throws Exception {
    Build.assumeNativeKernels();
    environment.put("ADDER_CACHE", folder.toString());
    Files.createFile(Files.createDirectory(folder.resolve("prefixes-v1")).resolve("page"));
    String longer =
        GgufBuilder.chatModel()
            .put("llama.context_length", 4096)
            .write(folder.resolve("longer.gguf"))
            .toString();
    assertThat(
            notesUpTo(
                "Listening",
                "serve",
                longer,
                model,
                "--context",
                "2048",
                "--port",
                "0",
                "--device",
                "cpu"))
        .contains("prefixes-v1 holds pages", "context of 2,048", "context of 256", "Listening");
  }

  @Test
  @Timeout(60)
  void aConfigsModelsLoadWhenAskedForAndPsListsThem() throws Exception {
    Build.assumeNativeKernels();
    environment.put("OLLAMA_MODELS", folder.resolve("absent").toString());
    Files.createDirectory(folder.resolve("my settings"));
    String config =
        file(
            "my settings/serve.json",
            "\uFEFF{\"models\": {\r\n"
                + "\"brief\": {\"model\": \"../my Model.GGUF\", \"context\": 128, \"keep_alive\":"
                + " -1, \"options\": {\"num_predict\": 3}},\r\n"
                + "\"broken\": {\"model\": \"absent.gguf\"}}}");
    Process server =
        command(
                "serve",
                "--config",
                config,
                "--alias",
                "short=brief",
                "--port",
                "0",
                "--device",
                "cpu",
                "--api-key",
                "k")
            .start();
    try (var client = HttpClient.newHttpClient()) {
      String notes = notesUpTo("Ollama).", server);
      assertThat(notes).contains("broken cannot be served");
      String port = notes.replaceFirst("(?s).*Listening on http://127.0.0.1:(\\d+).*", "$1");
      adder("ps", "--port", port).assertFailed(2, "--api-key");
      assertThat(adder("ps", "--port", port, "--api-key", "k", "--json").json().list("models"))
          .isEmpty();
      var request =
          HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + "/api/generate"))
              .header("Authorization", "Bearer k")
              .POST(
                  HttpRequest.BodyPublishers.ofString(
                      "{\"model\": \"SHORT\", \"prompt\": \"x\", \"stream\": false, \"options\":"
                          + " {\"seed\": 1}}"));
      assertThat(client.send(request.build(), HttpResponse.BodyHandlers.ofString()).body())
          .contains("\"eval_count\":3,");
      assertThat(adder("ps", "--port", port, "--api-key", "k").out)
          .hasLineCount(2)
          .containsPattern(" 128 +for ever");
    } finally {
      server.destroyForcibly().waitFor();
    }
  }

  @Test
  void subtitlesAreAlikeHoweverTheyLeaveAndABadFileStopsNoOther() throws Exception {
    Build.assumeNativeKernels();
    String whisper = Sounds.FOLDER.resolve("whisper.bin").toString();
    String talk = Sounds.spoken(folder.resolve("a talk.ogg"), Sounds.SENTENCE, "").toString();
    String printed = adder("transcribe", whisper, talk, "--format", "VTT").out;
    assertThat(printed).startsWith("WEBVTT\n\n00:00:0");
    Result both =
        adder("transcribe", whisper, file("bad.mp3", "text"), talk, "--format", "vtt", "-o", "out");
    assertThat(both.status).isEqualTo(2);
    assertThat(both.err).contains("bad.mp3 holds no sound", "1 of 2 recordings");
    assertThat(Files.readString(folder.resolve("out/a talk.vtt"))).isEqualTo(printed);
    adder("transcribe", whisper, talk, "--format", "vtt", "-o", "out").assertFailed(2, "--force");
    adder("transcribe", model, talk).assertFailed(2, "cannot hear");
    adder("run", whisper, "Hi").assertFailed(2, "adder transcribe");
    assertThat(adder("inspect", whisper, "--json").json().get("mel_bands")).isEqualTo(128L);
  }

  @Test
  void aSlipInAConfigIsNamed() throws Exception {
    adder("serve", "--config", file("c.json", "{\"models\": {\"a\": {\"contxt\": 9}}}"))
        .assertFailed(2, "contxt");
    adder(
            "serve",
            "--config",
            file("c.json", "{\"models\": {\"a\": {\"options\": {\"top_p\": 9}}}}"))
        .assertFailed(2, "models.a.options.top_p must be");
    adder("serve", "--config", file("c.json", "{\"models\": ")).assertFailed(2, "Correct it.");
    adder("serve", model, "--alias", "short").assertFailed(2, "NAME=MODEL");
  }

  @Test
  @Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
  @EnabledOnOs(OS.LINUX)
  void aChatsCommandsDoNotReachTheModel() throws Exception {
    assumeTrue(
        Files.isExecutable(Path.of("/usr/bin/script")),
        "skipped: script, which makes a terminal, is not installed");
    ProcessBuilder chat = command("run", model, "-n3");
    String line = "exec '" + String.join("' '", chat.command()) + "'";
    chat.environment().put("TERM", "dumb");
    Process process = chat.command("/usr/bin/script", "-qec", line, "/dev/null").start();
    try (var keys = process.outputWriter()) {
      keys.append("/help\n/BYE\n").flush();
      assertThat(
              new String(process.getInputStream().readAllBytes(), UTF_8)
                  .split("/clear starts again", -1))
          .hasSize(3);
      assertThat(process.waitFor()).isZero();
    } finally {
      process.destroyForcibly();
    }
  }

  @Test
  void anEncodersVocabularyIsItsTokens() throws Exception {
    assertThat(
            adder("inspect", Fixtures.MODELS.resolve("bert").toString(), "--json")
                .json()
                .get("vocabulary"))
        .isEqualTo(62L);
  }

  @Test
  void aViperFileRunsWithATokenizerFromElsewhere() throws Exception {
    String viper = Fixtures.MODELS.resolve("viper.viper").toString();
    adder("--load", viper, "--prompt", "!").assertFailed(2, "--tokenizer");
    assertThat(
            adder(
                    "--load",
                    viper,
                    "--tokenizer",
                    Fixtures.TEXT.resolve("split.json").toString(),
                    "--prompt",
                    "!",
                    "-n4",
                    "--seed=2",
                    "--json")
                .json()
                .list("ids"))
        .hasSize(4);
  }

  @Test
  void logitsAreWrittenAsANumPyArray() throws Exception {
    Build.assumeNativeKernels();
    adder(
            "logits",
            Fixtures.MODELS.resolve("qwen3").toString(),
            "--ids",
            Fixtures.IDS[0] + ", " + Fixtures.IDS[1],
            "-o",
            "out.npy",
            "--device",
            "CPU",
            "--json")
        .json();
    ByteBuffer file =
        ByteBuffer.wrap(Files.readAllBytes(folder.resolve("out.npy")))
            .order(ByteOrder.LITTLE_ENDIAN);
    int data = 10 + file.getShort(8);
    assertThat(new String(file.array(), 0, data, ISO_8859_1))
        .startsWith("\u0093NUMPY")
        .contains("'shape': (2, 61)")
        .endsWith("\n");
    assertThat(file.getFloat(data + 4 * 121))
        .isCloseTo(Fixtures.expectedLogits("qwen3").get(1)[60], within(1e-4f));
  }

  @Test
  void aFailureLeavesAnExistingOutputAlone() throws Exception {
    adder("logits", model, "--ids", "1,262", "-o", file("out.npy", "precious"), "--force")
        .assertFailed(2, "Token 262");
    assertThat(folder.resolve("out.npy")).hasContent("precious");
    assertThat(folder).isDirectoryNotContaining("glob:**.tmp");
  }

  @Test
  void tokenizeTakesTextOrABatch() throws Exception {
    assertThat(adder("tokenize", model, "A<|turn|>").out).isEqualTo("1 261 68 259\n");
    String batch = file("b.json", "[\"\", \"</s><think>\"]");
    assertThat(adder("tokenize", model, "--batch", batch, "--no-bos", "--no-special", "--json").out)
        .isEqualTo("{\"ids\":[[],[261,63,50,118,65,260]]}\n");
  }

  @Test
  void templatePrintsExactly() throws Exception {
    String variables = file("v.json", "{\"messages\": [{\"role\": \"user\", \"content\": \"é\"}]}");
    assertThat(adder("template", model, "--vars", variables).out)
        .isEqualTo("<s><|turn|>ué<|turn|>a");
    assertThat(
            adder(
                    "template",
                    file("t.jinja", "{{ strftime_now('%-d %B %Y') }}\r\n"),
                    "--now",
                    "2026-01-05T12:00")
                .out)
        .isEqualTo("5 January 2026");
  }

  @Test
  void theDescribingCommandsPrintJson() throws Exception {
    Metadata facts =
        adder("inspect", Fixtures.MODELS.resolve("nanbeige.gguf").toString(), "--json").json();
    assertThat(List.of(facts.get("architecture"), facts.get("layers"), facts.get("kv_slots")))
        .containsExactly("nanbeige", 2L, 4L);
    assertThat(adder("devices", "--json").json().objects("devices"))
        .anyMatch(device -> device.text("problem", "").contains("jdk.incubator.vector"));
    assertThat(adder("list", "--json").out).isEqualTo("{\"models\":[]}\n");
    Metadata figures =
        adder(
                "bench",
                "--synthetic",
                "tiny",
                "--weights",
                "iq4_xs",
                "-p",
                "9",
                "-n",
                "5",
                "--depth",
                "3",
                "--sample",
                "--json")
            .json();
    assertThat(List.of("prefill_tok_s", "decode_tok_s", "bandwidth_gb_s"))
        .allMatch(key -> figures.number(key, 0) > 0);
  }

  @Test
  void aConvertedModelIsMeasuredAndEvaluated() throws Exception {
    Build.assumeNativeKernels();
    adder("convert", model, "-o", "out.safetensors", "--weights", "q4_g64")
        .assertFailed(2, "--quality-lossy");
    adder("convert", model, "-o", model, "--quality-lossy").assertFailed(2, "Name another file");
    adder("convert", model, "-o", "out.bin").assertFailed(2, ".gguf, .safetensors or .viper");
    String text = file("a text.txt", "\uFEFF" + "Some text.\r\n".repeat(50));
    Result result =
        adder(
            "convert",
            model,
            "-o",
            "out.safetensors",
            "--quality-lossy",
            "--calibrate",
            text,
            "--json");
    assertThat(result.json().object("types").keys()).contains("Q4_G64");
    assertThat(result.err).contains("KL divergence is");
    assertThat(adder("run", "out.safetensors", "Hi", "-n1").err).contains("KL divergence is");
    Metadata figures =
        adder("eval", "out.safetensors", "--text", text, "--against", model, "--json").json();
    assertThat(figures.number("kl_mean", 0)).isBetween(1e-7, 0.01);
    assertThat(figures.number("perplexity", 0))
        .isCloseTo(figures.number("against_perplexity", 0), within(10.0));
    adder("eval", model, "--text", file("short.txt", "Hi")).assertFailed(2, "lower --context");
  }

  @Test
  void aSessionKeepsItsPictures() throws Exception {
    Build.assumeNativeKernels();
    String eyes = Sights.FOLDER.resolve("qwen3vl").toString();
    Path picture = Files.write(folder.resolve("My Picture.BMP"), Sights.bitmap(88, 60));
    Metadata first =
        adder(
                "run",
                eyes,
                "What?",
                "--image",
                picture.toString(),
                "--session=chat",
                "--temperature=0",
                "-n3",
                "--json")
            .json();
    Files.delete(picture);
    Files.copy(folder.resolve("chat"), folder.resolve("copy"));
    Metadata second =
        adder("run", eyes, "And?", "--session=chat", "--temperature=0", "-n9", "--json").json();
    assertThat(second.number("cached_tokens", 0))
        .isGreaterThanOrEqualTo(first.number("prompt_tokens", 999));
    // Another device takes up no pages, and so must encode the saved picture.
    Metadata afresh =
        adder(
                "run",
                eyes,
                "And?",
                "--session=copy",
                "--device=reference",
                "--temperature=0",
                "-n9",
                "--json")
            .json();
    assertThat(afresh.number("cached_tokens", 1)).isZero();
    assertThat(afresh.list("ids")).isEqualTo(second.list("ids"));
    adder("run", model, "What?", "--image", Files.write(picture, Sights.bitmap(4, 4)).toString())
        .assertFailed(2, "cannot see pictures");
    adder("run", eyes, "What?", "--image", file("notes.png", "text"))
        .assertFailed(2, "notes.png is damaged");
  }

  @Test
  void aSessionResumesAsIfTheChatHadGoneOn() throws Exception {
    Build.assumeNativeKernels();
    Metadata first =
        adder("run", model, "x".repeat(70), "--session", "my chat", "--seed=1", "-n3", "--json")
            .json();
    Metadata second =
        adder("run", model, "y", "--session", "my chat", "--seed=1", "-n3", "--json").json();
    assertThat(second.number("cached_tokens", 0))
        .isGreaterThanOrEqualTo(first.number("prompt_tokens", 99));
    adder("run", model, "y", "--session", file("notes.txt", "precious"))
        .assertFailed(2, "is not a session");
    assertThat(folder.resolve("notes.txt")).hasContent("precious");
  }

  @Test
  void anAnswerFollowsASchema() throws Exception {
    String schema = file("s.json", "\uFEFF{\"type\": \"string\",\r\n\"pattern\": \"^[ab]{3}$\"}");
    assertThat(adder("run", model, "x", "--schema", schema).out.strip()).matches("\"[ab]{3}\"");
    adder("run", model, "x", "--schema", file("s.json", "{\"not\": {\"const\": 1}}"))
        .assertFailed(2, "uses not");
  }

  @Test
  void aServerForOtherMachinesNeedsAKey() throws Exception {
    adder("serve", model, "--host", "0.0.0.0").assertFailed(2, "--api-key");
  }

  @Test
  void planSaysWhatFits() throws Exception {
    Build.assumeNativeKernels();
    Metadata plan =
        adder("plan", "--synthetic", "nanbeige3b", "--target", "rtx-3070-ti-laptop", "--json")
            .json();
    assertThat(List.of(plan.get("fits"), plan.get("estimate"), plan.get("kv_bytes_per_token")))
        .containsExactly(false, true, 180_224L);
    assertThat(plan.objects("formats").getLast().number("longest_context", 0)).isGreaterThan(8192);
    assertThat(adder("plan", model, "--device", "cpu").out).contains("as stored", "tok/s");
  }

  @Test
  void badInputGetsOneLineAndStatusTwo() throws Exception {
    adder("run", model, "--file", file("long.txt", "word ".repeat(2_000_000)))
        .assertFailed(2, "the context holds 256");
    adder("run", model, "x".repeat(300)).assertFailed(2, "the context holds 256");
    adder("run", "absent.gguf", "x").assertFailed(2, "does not exist");
    adder("run", model, "x", "--top-p", "2").assertFailed(2, "Top-p");
    adder("run", model, "x", "--weights", "Q4_G64").assertFailed(2, "--quality-lossy");
    adder("run", model, "x", "--device", "abacus").assertFailed(2, "adder devices");
    adder("rnu").assertFailed(2, "adder --help");
    adder(
            "template",
            file(
                "t.jinja",
                "{% for a in range(9999) %}{% for b in range(9999) %}xx{% endfor %}{% endfor %}"))
        .assertFailed(2, "without end");
  }

  @Test
  void aTerminalGetsItsOwnEncodingAndAPipeUtf8() throws Exception {
    String template = file("t.jinja", "Grüße");
    String variables = file("v.json", "{}");
    javaOptions.add("-Dstdout.encoding=ISO-8859-1");
    assertThat(adder("template", template, "--vars", variables).out).isEqualTo("Grüße");
    javaOptions.add("-Dadder.stdout.terminal=true");
    assertThat(adder("template", template, "--vars", variables).out)
        .startsWith(new String("Grüße".getBytes(ISO_8859_1), UTF_8));
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void theKernelsLoadWhereNothingCanBeWritten() throws Exception {
    List<String> usual =
        adder("devices").out.lines().filter(line -> line.startsWith("cpu")).toList();
    for (String property : List.of("java.io.tmpdir", "user.home", "user.dir"))
      javaOptions.add("-D" + property + "=/proc");
    assertThat(adder("devices").out.lines()).containsAll(usual);
  }

  @Test
  void aGuardGetsOneLineAndStatusThree() throws Exception {
    Build.assumeNativeKernels();
    adder("bench", "--synthetic", "nanbeige3b", "--max-memory", "1000")
        .assertFailed(3, "--max-memory allows 1,000 MB");
    adder("run", model, "x", "--device", "cpu", "--timeout", "0.000000001")
        .assertFailed(3, "--timeout");
  }

  @Test
  void completionKnowsEachCommandsOptions() throws Exception {
    Path script = Files.writeString(folder.resolve("completion"), adder("completion").out);
    Process bash =
        new ProcessBuilder(
                "bash",
                "-c",
                ". \"$0\"; COMP_LINE='adder serve --po'; COMP_WORDS=($COMP_LINE); COMP_CWORD=2;"
                    + " _complete_adder; echo $COMPREPLY",
                script.toString())
            .start();
    assertThat(bash.inputReader().readLine()).isEqualTo("--port");
  }
}
