package dev.adder.langchain4j;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.adder.Adder;
import dev.adder.Image;
import dev.adder.Model;
import dev.adder.Request;
import dev.adder.Sampling;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Sights;
import dev.langchain4j.data.message.ImageContent;
import dev.langchain4j.data.message.TextContent;
import dev.langchain4j.data.message.UserMessage;
import java.util.Base64;
import org.junit.jupiter.api.Test;

class PicturesTest {
  @Test
  void picturesKeepTheirPlacesAndAUrlIsNotOpened() {
    byte[] file = Sights.bitmap(40, 30);
    Sampling greedy = Sampling.defaults().withTemperature(0).withMaxTokens(12);
    try (Model model = Adder.load(Sights.FOLDER.resolve("qwen3vl").toString(), Fixtures.quiet())) {
      var adapter = AdderChatModel.of(model, "eyes").withSampling(greedy);
      String expected =
          model
              .answer(Request.of("Is ").plusUser(" red?", Image.of(file)).withSampling(greedy))
              .text();
      assertThat(
              adapter
                  .chat(
                      UserMessage.from(
                          TextContent.from("Is "),
                          ImageContent.from(Base64.getEncoder().encodeToString(file), "image/bmp"),
                          TextContent.from(" red?")))
                  .aiMessage()
                  .text())
          .isEqualTo(expected)
          .isNotEqualTo(
              model.answer(Request.of("Is  red?", Image.of(file)).withSampling(greedy)).text());
      assertThatThrownBy(
              () -> adapter.chat(UserMessage.from(ImageContent.from("file:///absent.png"))))
          .hasMessageContaining("fetches no URL");
    }
  }
}
