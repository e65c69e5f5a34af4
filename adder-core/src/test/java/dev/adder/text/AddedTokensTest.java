package dev.adder.text;

import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.adder.AdderException;
import org.junit.jupiter.api.Test;

class AddedTokensTest {
  @Test
  void limitsTheLengthOfEachAndOfAll() {
    assertThatCode(() -> new AddedTokens(distinct(4096, 256))).doesNotThrowAnyException();
    assertThatThrownBy(() -> new AddedTokens(distinct(1, 257)))
        .isInstanceOf(AdderException.class)
        .hasMessageContaining("256 characters each");
    assertThatThrownBy(() -> new AddedTokens(distinct(4100, 256)))
        .isInstanceOf(AdderException.class)
        .hasMessageContaining("in all");
  }

  // No two share a prefix.
  private static Vocabulary distinct(int count, int length) {
    var vocabulary = new Vocabulary();
    for (int id = 0; id < count; id++)
      vocabulary.put(id, Character.toString(id).repeat(length), Vocabulary.Kind.USER_DEFINED);
    return vocabulary;
  }
}
