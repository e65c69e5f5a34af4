package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.chat.ModelPool;
import dev.adder.chat.TextModel;
import dev.adder.engine.Engine;
import dev.adder.testing.GgufBuilder;
import java.lang.management.ManagementFactory;
import java.net.Socket;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Ten thousand requests from many clients at once, on a toy model with too few pages for them. */
@Tag("slow")
class SoakTest {
  private static final int CLIENTS = 16;
  private static final int TEXTS = 240;
  private static final Pattern PIECE =
      Pattern.compile("\"(?:text|content|delta)\":\"((?:[^\"\\\\]|\\\\.)*)\"");
  private static final List<String> PATHS =
      List.of("completions", "chat/completions", "responses", "messages");
  private static final List<String> INPUTS =
      List.of(
          "'prompt': '%s'",
          "'messages': [{'role': 'user', 'content': '%s'}]",
          "'input': '%s'",
          "'messages': [{'role': 'user', 'content': '%s'}]");

  private final List<String> alone = new ArrayList<>();
  private Served served;

  @Test
  @Timeout(300)
  void everyClientGetsItsOwnAnswerAndNothingLeaks(@TempDir Path folder) throws Exception {
    Path file =
        GgufBuilder.chatModel().put("llama.context_length", 1024).write(folder.resolve("toy.gguf"));
    served =
        new Served(
            Served.OPEN,
            Duration.ofSeconds(30),
            Served.SMALL.withMaxMemoryMb(1).withParallel(12),
            file);
    try (Served _ = served;
        ModelPool.Lease lease = served.lease("toy")) {
      TextModel model = lease.model();
      for (int text = 0; text < TEXTS; text++) alone.add(answer(text));
      assertThat(Set.copyOf(alone)).hasSizeGreaterThan(TEXTS * 9 / 10);
      long early = soak(0, 2_000, model.engine());
      long late = soak(1, 8_000, model.engine());
      assertThat(late - early).isLessThan(2 << 20);
      assertThat(served.notices).isEmpty();
    }
  }

  // Returns the heap in use once every page is back.
  private long soak(int seed, int requests, Engine engine) throws Exception {
    List<Callable<Object>> clients =
        IntStream.range(0, CLIENTS)
            .<Callable<Object>>mapToObj(
                each ->
                    () -> {
                      var random = new SplittableRandom(seed * CLIENTS + each);
                      for (int i = 0; i < requests / CLIENTS; i++) request(random);
                      return each;
                    })
            .toList();
    try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
      for (Future<Object> done : threads.invokeAll(clients)) done.get();
    }
    while (engine.currentLoad().usedPages() + engine.currentLoad().waiting() > 0) Thread.sleep(5);
    System.gc();
    return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
  }

  private void request(SplittableRandom random) throws Exception {
    int text = random.nextInt(TEXTS);
    String body = body(text, 8);
    switch (random.nextInt(10)) {
      case 0 -> {
        String broken =
            random.nextBoolean()
                ? body.substring(0, random.nextInt(body.length()))
                : body.replace(
                    ": 8", List.of(": -8", ": {}", ": \"8\"", ": 1e99").get(random.nextInt(4)));
        assertThat(post(text, broken).statusCode()).as(broken).isEqualTo(400);
      }
      case 1 -> abandon(text, random);
      default -> assertThat(answer(text)).as(body).isEqualTo(alone.get(text));
    }
  }

  private void abandon(int text, SplittableRandom random) throws Exception {
    String body = body(text, 800);
    String whole =
        "POST /v1/"
            + PATHS.get(text % 4)
            + " HTTP/1.1\r\nHost: localhost\r\nContent-Length: "
            + body.length()
            + "\r\n\r\n"
            + body;
    try (var socket = new Socket(served.at("").getHost(), served.at("").getPort())) {
      socket
          .getOutputStream()
          .write(whole.getBytes(UTF_8), 0, whole.length() - (random.nextInt(4) == 0 ? 9 : 0));
      Thread.sleep(random.nextInt(10));
    }
  }

  private String answer(int text) throws Exception {
    HttpResponse<String> response = post(text, body(text, 8));
    assertThat(response.statusCode()).as(response.body()).isEqualTo(200);
    return PIECE
        .matcher(response.body())
        .results()
        .map(piece -> piece.group(1))
        .collect(Collectors.joining());
  }

  // Texts share their first page with a third of the others, and the seed makes each answer its
  // own.
  private static String body(int text, int tokens) {
    String input =
        INPUTS
            .get(text % 4)
            .formatted("abc".substring(text % 3).repeat(70).substring(0, 70) + text);
    return "{%s, 'max_tokens': %d, 'max_output_tokens': %d, 'seed': %d, 'ignore_eos': true, 'stream': %s}"
        .formatted(input, tokens, tokens, text, text / 4 % 2 == 0)
        .replace('\'', '"');
  }

  private HttpResponse<String> post(int text, String body) throws Exception {
    return served.post("/v1/" + PATHS.get(text % 4), body);
  }
}
