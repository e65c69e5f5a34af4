package dev.adder;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.testing.Fixtures;
import dev.adder.testing.GgufBuilder;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The public API, on a seeded model: its answers mean nothing, but obey their constraints. */
@Timeout(60)
class LibraryTest {
  private static final Sampling SHORT = Sampling.defaults().withMaxTokens(24).withSeed(1);
  private static Model model;

  enum Size {
    SMALL,
    LARGE
  }

  record Order(Size size, boolean paid, byte count) {}

  record Switch(boolean on) {}

  @BeforeAll
  static void load(@TempDir Path folder) throws IOException {
    Path file =
        GgufBuilder.chatModel()
            .put("llama.context_length", 8192)
            .put("tokenizer.ggml.eos_token_id", 2)
            .write(folder.resolve("m.gguf"));
    model = Adder.load(file.toString(), Fixtures.quiet().withParallel(4));
  }

  @AfterAll
  static void close() {
    model.close();
  }

  private static Request numbered(int number) {
    return Request.of("Row " + number).withSampling(SHORT.withSeed(number));
  }

  @Test
  void tokensAreCountedAsAnAnswerCountsThemAndPastTheContext() {
    Request request = Request.empty().plusSystem("Be brief.").plusUser("Hi").withSampling(SHORT);
    Response response = model.answer(request);
    assertThat(response.text()).isNotEmpty();
    assertThat(model.countTokens(request)).isEqualTo(response.promptTokens());
    assertThat(model.countTokens(Request.of("Hi there. ".repeat(model.context()))))
        .isGreaterThan(model.context());
  }

  @Test
  void aRequestIsAnsweredAsAChatIs() {
    try (Chat chat = model.chat("Be brief.")) {
      Response response =
          model.answer(Request.empty().plusSystem("Be brief.").plusUser("Hi").withSampling(SHORT));
      String streamed = response.stream().collect(Collectors.joining());
      assertThat(streamed).isNotEmpty().isEqualTo(chat.ask("Hi", SHORT)).isEqualTo(response.text());
      assertThat(response.finish()).isEqualTo(Response.Finish.LENGTH);
      assertThat(response.answerTokens()).isEqualTo(24);
    }
  }

  @Test
  void virtualThreadsThatShareAModelGetWhatEachWouldAlone() throws Exception {
    List<String> alone =
        IntStream.range(0, 60).mapToObj(i -> model.answer(numbered(i)).text()).toList();
    try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
      List<Future<String>> together =
          IntStream.range(0, 60)
              .mapToObj(i -> threads.submit(() -> model.answer(numbered(i)).text()))
              .toList();
      for (int i = 0; i < 60; i++) assertThat(together.get(i).get()).isEqualTo(alone.get(i));
    }
    assertThat(Set.copyOf(alone)).hasSize(60);
  }

  @Test
  void aBatchKeepsItsOrderAndABadRequestFailsAlone() {
    List<Response> all =
        model
            .answerAll(
                IntStream.range(0, 40)
                    .mapToObj(i -> i == 7 ? Request.of("x".repeat(9000)) : numbered(i)))
            .toList();
    assertFails(Status.CONTEXT_FULL, "context", all.get(7)::text);
    for (int i : new int[] {0, 6, 8, 39})
      assertThat(all.get(i).text()).isEqualTo(model.answer(numbered(i)).text());
  }

  @Test
  void aBatchTakesRequestsOnlyALittleAheadOfItsReader() {
    var taken = new AtomicInteger();
    assertThat(
            model
                .answerAll(Stream.generate(() -> numbered(taken.incrementAndGet())))
                .limit(5)
                .toList())
        .hasSize(5);
    assertThat(taken.get()).isBetween(5, 40);
  }

  @Test
  void cancellingKeepsWhatWasRead() {
    Response response =
        model.answer(Request.of("Hi").withSampling(SHORT.withMaxTokens(5000).withTemperature(0)));
    var heard = new StringBuilder();
    response.read(
        new Response.Observer() {
          @Override
          public void text(String piece) {
            heard.append(piece);
            response.cancel();
          }
        });
    assertThat(response.finish()).isEqualTo(Response.Finish.CANCELLED);
    assertThat(response.text()).isNotEmpty().isEqualTo(heard.toString());
    assertThat(response.answerTokens()).isLessThan(100);
  }

  @Test
  void everySeedFillsARecord() {
    Set<Order> orders =
        model
            .answerAll(
                IntStream.range(0, 30)
                    .mapToObj(
                        i ->
                            Request.of("Order")
                                .withSchema(Order.class)
                                .withSampling(Sampling.defaults().withSeed(i))))
            .map(response -> response.as(Order.class))
            .collect(Collectors.toSet());
    assertThat(orders).extracting(Order::size).contains(Size.SMALL, Size.LARGE);
  }

  @Test
  void aRecordThatIsCutShortSaysWhy() {
    try (Chat chat = model.chat()) {
      assertFails(
          Status.INVALID_ARGUMENT,
          "token limit",
          () -> chat.ask("Order", Order.class, SHORT.withMaxTokens(3)));
    }
  }

  @Test
  void aRequiredCallIsStreamedAndFitsItsTool() {
    Tool light = Tool.of("light", "Switches the light", Switch.class, wish -> List.of(wish));
    Response response =
        model.answer(
            Request.of("Dark")
                .withTools(List.of(light))
                .withCallRequired(true)
                .withSampling(SHORT.withMaxTokens(4000).withTemperature(100)));
    var pieces = new StringBuilder();
    var heard = new ArrayList<ToolCall>();
    response.read(
        new Response.Observer() {
          @Override
          public void arguments(int index, String id, String name, String piece) {
            pieces.append(piece);
          }

          @Override
          public void call(int index, ToolCall call) {
            heard.add(call);
          }
        });
    assertThat(response.finish()).isEqualTo(Response.Finish.CALLS);
    assertThat(heard).isNotEmpty().isEqualTo(response.calls());
    assertThat(pieces.toString())
        .isEqualTo(heard.stream().map(ToolCall::arguments).collect(Collectors.joining()));
    assertThat(light.call(heard.getFirst().arguments())).matches("\\[\\{\"on\": ?(true|false)}]");
  }

  @Test
  void aSchemaIsStillShownAfterAToolsResult() {
    Request asked = Request.of("Dark").withSampling(SHORT.withMaxTokens(1));
    Request helped =
        asked
            .plusAssistant("", "", List.of(new ToolCall("1", "light", "{}")))
            .plusResult("1", "off");
    ToIntFunction<Request> added =
        request ->
            model.answer(request.withSchema(Switch.class)).promptTokens()
                - model.answer(request).promptTokens();
    assertThat(added.applyAsInt(helped)).isPositive().isEqualTo(added.applyAsInt(asked));
  }

  @Test
  void misuseIsNamed() {
    Tool declared = Tool.declared("f", "", "{\"type\":\"object\"}");
    assertFails(
        Status.INVALID_ARGUMENT,
        "Two tools",
        () -> Request.empty().withTools(List.of(declared, declared)));
    assertFails(Status.INVALID_ARGUMENT, "only declared", () -> model.chat().use(declared));
    assertFails(
        Status.INVALID_ARGUMENT, "no messages", () -> Request.continuing("a").plusUser("b"));
    assertFails(Status.INVALID_ARGUMENT, "message", () -> model.answer(Request.empty()));
    assertFails(Status.INVALID_ARGUMENT, "schema", () -> Request.empty().withSchema("{"));
    assertFails(Status.UNSUPPORTED, "an embedding model", () -> model.embed("a"));
  }
}
