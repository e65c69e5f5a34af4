package dev.adder.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Adder;
import dev.adder.Chat;
import dev.adder.Model;
import dev.adder.Sampling;
import dev.adder.testing.Fixtures;
import dev.adder.testing.RealModels;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The expected texts are the greedy output of transformers in FP32. */
@RealModels.Needed
@Tag("slow")
class RealModelTest {
  private static final Sampling GREEDY = Sampling.defaults().withTemperature(0).withMaxTokens(12);

  private static Model load(String name) {
    Fixtures.downloaded(hub -> hub.locate(name, false));
    return Adder.load(name, Fixtures.quiet());
  }

  @Test
  void gpt2ContinuesTextAsTransformersDoes() {
    try (Model model = load("openai-community/gpt2")) {
      assertThat(model.complete("The capital of France is", GREEDY).collect(Collectors.joining()))
          .isEqualTo(" the capital of the French Republic, and the capital of the");
    }
  }

  @Test
  void smolLmChatsAsTransformersDoes() {
    try (Model model = load("HuggingFaceTB/SmolLM2-135M-Instruct");
        Chat chat = model.chat()) {
      assertThat(
              chat.stream("What is the capital of France?", GREEDY).collect(Collectors.joining()))
          .isEqualTo("The capital of France is Paris.");
      assertThat(chat.stream("And of Italy?", GREEDY).collect(Collectors.joining()))
          .isEqualTo("The capital of Italy is Rome.");
    }
  }
}
