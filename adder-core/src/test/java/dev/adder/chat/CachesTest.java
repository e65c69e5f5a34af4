package dev.adder.chat;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Sampling;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.io.UserCache;
import dev.adder.job.Sharing;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GgufBuilder;
import dev.adder.text.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CachesTest {
  private static final Sampling SHORT = Sampling.defaults().withSeed(1).withMaxTokens(8);
  private static final Path PREFIXES = UserCache.prefixes(System.getenv());

  private final List<String> notices = new ArrayList<>();
  private final Settings settings =
      Fixtures.quiet().withDevice("cpu").withListener(Fixtures.into(notices));
  @TempDir Path folder;

  private String model(String name, double epsilon) throws IOException {
    return GgufBuilder.chatModel()
        .put("llama.context_length", 1024)
        .put("llama.attention.layer_norm_rms_epsilon", epsilon)
        .write(folder.resolve(name))
        .toString();
  }

  private static Answer read(Answer answer) {
    answer.pieces().forEach(_ -> {});
    return answer;
  }

  private static Answer answer(String model, Settings settings, String text) {
    try (TextModel loaded = TextModel.load(model, settings)) {
      return read(loaded.continuation(Text.foreign(text), SHORT, null));
    }
  }

  private static List<Path> stored() throws IOException {
    try (Stream<Path> files = Files.list(Files.createDirectories(PREFIXES))) {
      return files.toList();
    }
  }

  @Test
  void aPrefixOnDiskServesOnlyTheSameModelAndFormatAndOnlyIfSound() throws IOException {
    for (Path file : stored()) Files.delete(file);
    Settings storing = settings.withPrefixDiskMb(1);
    String text = "0123456789".repeat(60);
    Answer cold = answer(model("a.gguf", 1e-5), storing, text);
    Answer warm = answer(model("copy.gguf", 1e-5), storing, text);
    assertThat(List.of(cold.cachedTokens(), warm.cachedTokens())).containsExactly(0, 576);
    assertThat(warm.ids()).isEqualTo(cold.ids());
    for (Path file : stored()) {
      byte[] bytes = Files.readAllBytes(file);
      bytes[999]++;
      Files.write(file, bytes);
    }
    Answer afterDamage = answer(model("a.gguf", 1e-5), storing, text);
    assertThat(afterDamage.cachedTokens()).isZero();
    assertThat(afterDamage.ids()).isEqualTo(cold.ids());
    assertThat(
            answer(model("a.gguf", 1e-5), storing.withKv("q8").withQualityLossy(true), text)
                .cachedTokens())
        .isZero();
    assertThat(answer(model("b.gguf", 2e-5), storing, text).cachedTokens()).isZero();
    answer(model("c.gguf", 3e-5), storing, text);
    assertThat(stored().stream().mapToLong(file -> file.toFile().length()).sum())
        .isBetween(1L << 19, 1L << 20);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "Windows lets nobody write to a mapped file")
  void aModelThatIsWrittenOverIsNamedAndNothingOfItIsStored(boolean truncates) throws IOException {
    for (Path file : stored()) Files.delete(file);
    Path file = Path.of(model("a.gguf", 1e-5));
    try (TextModel model = TextModel.load(file.toString(), settings.withPrefixDiskMb(1))) {
      read(model.continuation(Text.foreign("short"), SHORT, null));
      Files.write(file, new byte[truncates ? 10 : (int) Files.size(file)]);
      assertFails(
          Status.CORRUPT_MODEL,
          "a.gguf has changed",
          () -> read(model.continuation(Text.foreign("0123456789".repeat(60)), SHORT, null)));
      assertThat(model.engine().damage()).isPresent();
    }
    assertThat(stored()).isEmpty();
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "Windows lets nobody replace a mapped file")
  void aModelOutlastsARenameOverItsFile() throws IOException {
    String file = model("a.gguf", 1e-5);
    try (TextModel model = TextModel.load(file, settings)) {
      int[] before = read(model.continuation(Text.foreign("a"), SHORT, null)).ids();
      Files.move(
          Files.write(folder.resolve("new"), new byte[9]),
          Path.of(file),
          StandardCopyOption.REPLACE_EXISTING);
      assertThat(read(model.continuation(Text.foreign("a"), SHORT, null)).ids()).isEqualTo(before);
    }
  }

  @Test
  void pagesOnDiskAreOnlyThoseThatMayBeStoredAndServeOnlyTheirOwner() throws IOException {
    for (Path file : stored()) Files.delete(file);
    String file = model("a.gguf", 1e-5);
    ToIntFunction<Sharing> cached =
        sharing -> {
          try (TextModel model = TextModel.load(file, settings.withPrefixDiskMb(4))) {
            Prompt prompt = Prompt.plain(model.tokens(Text.foreign("0123456789".repeat(60))), null);
            return read(model
                    .reply(prompt, new Options(SHORT, Map.of(), -1, false, sharing))
                    .answer())
                .cachedTokens();
          }
        };
    assertThat(cached.applyAsInt(new Sharing("a", false))).isZero();
    assertThat(stored()).isEmpty();
    assertThat(
            Stream.of("a", "b", "", "a")
                .mapToInt(owner -> cached.applyAsInt(new Sharing(owner, true))))
        .containsExactly(0, 0, 0, 576);
  }

  @Test
  void answersThatOutgrowThePagesAreThoseOfEachAlone() throws IOException {
    String file = model("a.gguf", 1e-5);
    Sampling longer = SHORT.withMaxTokens(300);
    try (TextModel model = TextModel.load(file, settings.withMaxMemoryMb(1).withThreads(2))) {
      List<Answer> together =
          IntStream.range(0, 12)
              .mapToObj(
                  i ->
                      model.continuation(
                          Text.foreign("x".repeat(9 * i + 1)), longer.withSeed(i), null))
              .toList();
      List<CompletableFuture<Answer>> readers =
          together.stream()
              .map(
                  answer ->
                      CompletableFuture.supplyAsync(() -> read(answer), Thread::startVirtualThread))
              .toList();
      readers.forEach(CompletableFuture::join);
      assertThat(model.engine().currentLoad().preemptions()).isPositive();
      for (int i = 0; i < together.size(); i++)
        assertThat(together.get(i).ids())
            .isEqualTo(
                read(model.continuation(
                        Text.foreign("x".repeat(9 * i + 1)), longer.withSeed(i), null))
                    .ids());
    }
  }

  @Test
  void aSessionGoesOnAlikeWhetherOrNotItsKeysAndValuesSurvive() throws IOException {
    Path session = folder.resolve("session");
    int[] expected;
    try (TextModel model = TextModel.load(model("a.gguf", 1e-5), settings);
        var saved = new Session(model, "S", session)) {
      Conversation chat = saved.chat();
      read(chat.say("x".repeat(40), SHORT, null));
      saved.save();
      expected = read(chat.say("y", SHORT, null)).ids();
    }
    byte[] bytes = Files.readAllBytes(session);
    for (int lost : new int[] {0, 100}) {
      try (TextModel model = TextModel.load(model("a.gguf", 1e-5), settings);
          var saved =
              new Session(
                  model, null, Files.write(session, Arrays.copyOf(bytes, bytes.length - lost)))) {
        Answer answer = read(saved.chat().say("y", SHORT, null));
        assertThat(answer.ids()).isEqualTo(expected);
        assertThat(answer.cachedTokens() > 40).isEqualTo(lost == 0);
      }
    }
    assertThat(notices).singleElement().asString().contains("computed again");
  }

  @Test
  void aSessionOfVersionOneStillOpens() {
    SessionFile.read(
        Fixtures.MODELS.resolveSibling("stored/version1.session"),
        (saved, _) -> {
          assertThat(saved.system()).isEqualTo("Be brief.");
          assertThat(saved.turns())
              .extracting(turn -> turn.message().content())
              .containsExactly("!");
        });
  }
}
