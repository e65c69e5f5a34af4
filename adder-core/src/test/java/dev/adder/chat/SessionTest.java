package dev.adder.chat;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.adder.AdderException;
import dev.adder.Sampling;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GgufBuilder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class SessionTest {
  private static final Sampling SHORT = Sampling.defaults().withSeed(1).withMaxTokens(4);

  @TempDir Path folder;
  private Path file;
  private TextModel model;

  @BeforeEach
  void load() throws IOException {
    file = folder.resolve("my chat");
    model =
        TextModel.load(
            GgufBuilder.chatModel().write(folder.resolve("a.gguf")).toString(),
            Fixtures.quiet().withDevice("cpu").withThreads(1));
  }

  @AfterEach
  void close() {
    model.close();
  }

  private int say(String message) {
    try (var session = new Session(model, null, file)) {
      Answer answer = session.chat().say(message, SHORT, null);
      answer.pieces().forEach(_ -> {});
      session.save();
      return answer.promptTokens();
    }
  }

  private List<String> saved() {
    var messages = new ArrayList<String>();
    SessionFile.read(
        file, (saved, _) -> saved.turns().forEach(turn -> messages.add(turn.message().content())));
    return messages;
  }

  @Test
  void turnsThatLeaveTheContextStayInTheFile() {
    List<String> messages = IntStream.range(0, 21).mapToObj(i -> i + "x".repeat(30)).toList();
    messages.forEach(this::say);
    assertThat(saved()).isEqualTo(messages);
  }

  @Test
  void clearedTurnsAreKeptButNotSeen() {
    int alone = say("one");
    try (var session = new Session(model, null, file)) {
      session.clear();
    }
    assertThat(say("two")).isEqualTo(alone);
    assertThat(saved()).containsExactly("one", "two");
  }

  @Test
  void runsOnOneFileTakeTurns() {
    List<String> messages = List.of("a", "b", "c", "d");
    messages.stream()
        .map(message -> CompletableFuture.runAsync(() -> say(message), Thread::startVirtualThread))
        .toList()
        .forEach(CompletableFuture::join);
    assertThat(saved()).containsExactlyInAnyOrderElementsOf(messages);
    assertThat(folder.toFile().list()).containsExactlyInAnyOrder("a.gguf", "my chat");
  }

  @Test
  @DisabledOnOs(OS.WINDOWS)
  void theFileStartsPrivateAndKeepsItsMode() throws IOException {
    say("one");
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(file)))
        .isEqualTo("rw-------");
    Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rw-r-----"));
    say("two");
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(file)))
        .isEqualTo("rw-r-----");
  }

  @Test
  void aFileOfAnotherKindIsLeftAlone() throws IOException {
    Files.writeString(file, "My notes, which are no session.");
    assertThatThrownBy(() -> say("one")).isInstanceOf(AdderException.class);
    assertThat(file).hasContent("My notes, which are no session.");
  }
}
