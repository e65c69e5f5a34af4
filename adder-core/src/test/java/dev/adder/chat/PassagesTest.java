package dev.adder.chat;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Embedding;
import dev.adder.EmbeddingOptions;
import dev.adder.Ranked;
import dev.adder.Status;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Retrieval;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Long texts, long lists, and several callers. */
class PassagesTest {
  private static final String LONG = Retrieval.TEXTS.getLast();

  @ParameterizedTest
  @ValueSource(strings = {"bert-reranker", "judge"})
  void aLongDocumentGetsTheScoreOfItsBestWindow(String name) {
    // Each of these words is one token, also after another.
    List<String> words =
        new SplittableRandom(1)
            .ints(150, 0, 3)
            .mapToObj(i -> List.of(" the", " a", " of").get(i))
            .toList();
    try (TextModel model =
        Retrieval.load(Retrieval.FOLDER.resolve(name), Fixtures.quiet().withContext(100))) {
      Function<List<String>, Ranked> ranked =
          part -> model.rerank("a", List.of(String.join("", part).strip())).getFirst();
      int frame = ranked.apply(words.subList(0, 1)).tokens() - 1;
      int room = 100 - frame;
      var windows = new ArrayList<Ranked>();
      for (int from = 0, end = 0; end < words.size(); from += room - room / 4) {
        end = Math.min(words.size(), from + room);
        windows.add(ranked.apply(words.subList(from, end)));
      }
      assertThat(windows).hasSizeGreaterThan(1);
      assertThat(ranked.apply(words).logit())
          .isEqualTo(windows.stream().mapToDouble(Ranked::logit).max().orElseThrow());
      assertThat(ranked.apply(words).tokens())
          .isEqualTo(windows.stream().mapToInt(Ranked::tokens).sum());
    }
  }

  @Test
  void aQueryThatLeavesNoRoomIsRefusedAndNotCut() {
    try (TextModel model = Retrieval.load("xlmr-reranker")) {
      assertFails(Status.CONTEXT_FULL, "The query takes", () -> model.rerank(LONG, List.of("a")));
      assertThat(model.rerank("", List.of("", " ", "")))
          .extracting(Ranked::index)
          .containsExactly(0, 1, 2);
      assertThat(model.rerank("a", List.of())).isEmpty();
    }
  }

  @Test
  void eachWindowOfALongTextStartsWithThePrompt() {
    var asQuery = EmbeddingOptions.defaults().withInputType(EmbeddingOptions.InputType.QUERY);
    try (TextModel model = Retrieval.load("nomic")) {
      int[] empty = model.embedder().read("", asQuery).windows().getFirst().tokens();
      assertThat(model.embedder().read(LONG, asQuery).windows())
          .hasSizeGreaterThan(1)
          .allSatisfy(
              window ->
                  assertThat(window.tokens()).startsWith(Arrays.copyOf(empty, empty.length - 1)));
    }
  }

  @Test
  void fewerDimensionsAreTheFirstAtUnitLength() {
    List<Double> first =
        Retrieval.vector("gemma", "plain", 0).stream().limit(5).map(Double.class::cast).toList();
    double length = Math.sqrt(first.stream().mapToDouble(x -> x * x).sum());
    try (TextModel model = Retrieval.load("gemma")) {
      float[] made =
          model
              .embed(Retrieval.TEXTS, EmbeddingOptions.defaults().withDimensions(5))
              .getFirst()
              .vector();
      assertThat(Retrieval.distance(made, first.stream().map(x -> x / length).toList()))
          .isLessThan(1e-4);
      assertFails(
          Status.INVALID_ARGUMENT,
          "gives 32 dimensions",
          () -> model.embed(List.of("a"), EmbeddingOptions.defaults().withDimensions(33)));
    }
  }

  @Test
  void aModelWithNoPromptsSaysSoOnce() {
    var notices = new ArrayList<String>();
    try (TextModel model =
        Retrieval.load(
            Retrieval.FOLDER.resolve("xlmr"),
            Fixtures.quiet().withListener(Fixtures.into(notices)))) {
      model.embed(
          List.of("a", "b"),
          EmbeddingOptions.defaults().withInputType(EmbeddingOptions.InputType.QUERY));
    }
    assertThat(notices).singleElement().asString().contains("name no prompt");
  }

  @Test
  void anEndlessStreamIsTakenOnlyALittleAhead() {
    var taken = new AtomicInteger();
    var closed = new AtomicBoolean();
    Stream<String> texts =
        Stream.generate(() -> "text " + taken.getAndIncrement()).onClose(() -> closed.set(true));
    try (TextModel model = Retrieval.load("xlmr")) {
      try (Stream<Embedding> all = model.embedAll(texts, EmbeddingOptions.defaults())) {
        assertThat(all.skip(3000).findFirst().orElseThrow().vector())
            .isEqualTo(model.embed("text 3000").vector());
      }
      assertThat(taken.get()).isBetween(3001, 4000);
      assertThat(closed).isTrue();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"modernbert", "mpnet", "xlmr", "qwen3"})
  void aTextsBitsDoNotDependOnItsNeighbours(String name) {
    List<String> texts =
        new SplittableRandom(1)
            .ints(40, 0, LONG.length())
            .mapToObj(end -> LONG.substring(0, end))
            .toList();
    try (TextModel model = Retrieval.load(name)) {
      List<CompletableFuture<List<Embedding>>> callers =
          Stream.generate(
                  () ->
                      CompletableFuture.supplyAsync(
                          () -> model.embed(texts), Thread::startVirtualThread))
              .limit(3)
              .toList();
      for (int i = 0; i < texts.size(); i++) {
        float[] alone = model.embed(texts.get(i)).vector();
        for (var caller : callers) assertThat(caller.join().get(i).vector()).isEqualTo(alone);
      }
    }
  }

  // A cached prefix would have no rows to add to the mean.
  @Test
  void aDecoderThatPoolsByTheMeanReadsAllOfARepeatedTextAndTakesABlankOne(@TempDir Path folder)
      throws IOException {
    Fixtures.copyFolder(Retrieval.FOLDER.resolve("qwen3"), folder);
    Files.writeString(folder.resolve("1_Pooling/config.json"), "{\"pooling_mode\": \"mean\"}");
    Files.copy(
        Retrieval.FOLDER.resolve("judge/tokenizer.json"),
        folder.resolve("tokenizer.json"),
        StandardCopyOption.REPLACE_EXISTING);
    try (TextModel model = Retrieval.load(folder, Fixtures.quiet())) {
      List<Embedding> all = model.embed(List.of(LONG, "", LONG));
      assertThat(all.getLast().vector())
          .isEqualTo(all.getFirst().vector())
          .isEqualTo(model.embed(LONG).vector());
      assertThat(Retrieval.distance(all.get(1).vector(), Collections.nCopies(32, 0)))
          .isCloseTo(1, within(1e-6));
    }
  }
}
