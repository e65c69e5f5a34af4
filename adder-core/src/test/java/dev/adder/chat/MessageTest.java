package dev.adder.chat;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class MessageTest {
  private static final List<Message> TEXTS =
      Stream.of("a", "", "b").map(text -> Message.of("user", text)).toList();

  @Test
  void anEmptyPartKeepsItsLine() {
    assertThat(Message.ofParts(TEXTS).content()).isEqualTo("a\n\nb");
    assertThat(Message.ofParts(List.of(TEXTS.getFirst(), TEXTS.getLast())).content())
        .isEqualTo("a\nb");
  }

  @Test
  void anEmptyMessageMakesNoParagraph() {
    assertThat(Message.joined(TEXTS).content()).isEqualTo("a\n\nb");
  }
}
